#include "symbol/call_list.h"

#include "base/hash.h"
#include "symbol/demangle.h"
#include "symbol/spelling.h"

#define INLINE_DEPTH_LIMIT 1024

void call_list_deinit(struct call_list *list)
{
    vector_for_each (name, &list->names) {
        free(name->given);
        free(name->brief);
        free(name->whole);
    }
    table_deinit(&list->names);
    vector_deinit(&list->calls);
}

struct wanted {
    const struct call_list *list;
    const char *name, *suffix;
    enum name_kind kind;
};

static bool is_wanted(const void *context, uint32_t id)
{
    const struct wanted *wanted = context;
    const struct spelled_name *name = &wanted->list->names.items[id];
    return name->kind == wanted->kind && !strcmp(name->suffix, wanted->suffix) &&
           !strcmp(name->given, wanted->name);
}

static struct spelled_name spell_wanted(const struct wanted *wanted)
{
    struct spelled_name name = {must_duplicate(wanted->name), wanted->kind, wanted->suffix, NULL,
                                NULL};
    if (wanted->kind == NAME_PATH)
        return name;
    CLEANUP(buffer_deinit) struct buffer brief = {0}, whole = {0};
    spell(wanted->name, wanted->kind, &brief, &whole);
    buffer_append_text(&brief, wanted->suffix);
    buffer_append_text(&whole, wanted->suffix);
    name.brief = must_duplicate(buffer_text(&brief));
    if (strcmp(name.brief, buffer_text(&whole)) != 0)
        name.whole = must_duplicate(buffer_text(&whole));
    return name;
}

static const struct spelled_name *look_up(struct call_list *list, const char *name,
                                          enum name_kind kind, const char *suffix)
{
    if (!list->names.count)
        table_init(&list->names);
    struct wanted wanted = {list, name, suffix, kind};
    uint32_t *id =
        table_index_claim(&list->names.index, hash_bytes(name, strlen(name)), is_wanted, &wanted);
    if (!*id) {
        *id = list->names.count;
        vector_push(&list->names, spell_wanted(&wanted));
    }
    return &list->names.items[*id];
}

// As the names of a language that is newer than the demangler do.
static bool stays_mangled(struct call_sink *sink, const char *name)
{
    struct call_list *list = (struct call_list *)sink;
    return is_mangled(name) && is_mangled(look_up(list, name, NAME_LINKED, "")->brief);
}

const char *call_list_keep(struct call_list *list, const char *text)
{
    return text ? look_up(list, text, NAME_PATH, "")->given : NULL;
}

void call_list_add(struct call_list *list, const char *name, enum name_kind kind,
                   const char *suffix, const char *file, uint32_t line)
{
    const struct spelled_name *spelled = look_up(list, name, kind, suffix);
    struct symbol_call call = {spelled->brief, spelled->whole, NULL, file ? line : 0};
    call.file = call_list_keep(list, file);
    vector_push(&list->calls, call);
}

static void add_inlined(struct call_sink *sink, const struct debug_function *call)
{
    struct call_list *list = (struct call_list *)sink;
    if (list->calls.count < INLINE_DEPTH_LIMIT)
        call_list_add(list, call->name, call->kind, "", call->file, call->line);
}

void call_list_clear(struct call_list *list)
{
    list->sink = (struct call_sink){add_inlined, stays_mangled, demangle_path};
    list->calls.count = 0;
}
