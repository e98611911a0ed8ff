#include "symbol/call_list.h"

void call_list_clear(struct call_list *list)
{
    vector_for_each (text, &list->texts)
        free(*text);
    list->texts.count = list->calls.count = 0;
}

void call_list_deinit(struct call_list *list)
{
    call_list_clear(list);
    vector_deinit(&list->texts);
    vector_deinit(&list->calls);
}

static const char *keep(struct call_list *list, char *text)
{
    vector_push(&list->texts, text);
    return text;
}

void call_list_add(struct call_list *list, const char *name, enum name_kind kind,
                   const char *suffix, const char *file, uint32_t line)
{
    struct buffer brief = {0}, whole = {0};
    spell(name, kind, &brief, &whole);
    buffer_append_text(&brief, suffix);
    buffer_append_text(&whole, suffix);
    struct symbol_call call = {
        .name = keep(list, buffer_text(&brief)),
        .whole_name = keep(list, buffer_text(&whole)),
        .file = file ? keep(list, must_duplicate(file)) : NULL,
        .line = file ? line : 0,
    };
    if (!strcmp(call.name, call.whole_name))
        call.whole_name = NULL;
    vector_push(&list->calls, call);
}
