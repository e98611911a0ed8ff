#include "runtime/php/layout.h"

#include "elf/symbol_lookup.h"

static const struct php_layout layouts[] = {
#include "runtime/php/layouts.inc"
};

const struct php_layout *php_layout_of(unsigned major, unsigned minor)
{
    array_for_each (layout, layouts)
        if (layout->major == major && layout->minor == minor)
            return layout;
    return NULL;
}

// Each built-in extension names the interface that it was compiled for, as in "API20220829,NTS".
static const struct php_layout *find_version(struct elf_file *binary)
{
    struct buffer scratch = {0};
    struct cursor constants =
        section_skim(elf_file_section(binary, ".rodata"), 0, UINT64_MAX, &scratch);
    const struct php_layout *found = NULL;
    array_for_each (layout, layouts) {
        AUTO_FREE char *name = must_format("API%u,NTS", layout->api);
        if (!found && constants.left &&
            memmem(constants.next, constants.left, name, strlen(name) + 1))
            found = layout;
    }
    buffer_deinit(&scratch);
    return found;
}

static void note_interpreter(void *context, const char *name, const GElf_Sym *symbol)
{
    struct php_layout *layout = context;
    if (!strcmp(name, "execute_ex")) {
        layout->interpreter = symbol->st_value;
        layout->interpreter_size = symbol->st_size;
    }
}

static void refuse_version(struct error *error)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    array_for_each (layout, layouts)
        buffer_append_format(&known, "%s%u.%u", known.size ? ", " : "", layout->major,
                             layout->minor);
    error_set(error,
              "This PHP cannot be read, so only its native frames are shown. flamewalk knows "
              "release builds of %s without thread safety (NTS).",
              buffer_text(&known));
}

struct php_layout *php_layout_find(struct elf_file *binary, struct error *error)
{
    if (!symbol_lookup_exported(binary, "zend_execute_ex") ||
        !symbol_lookup_exported(binary, "execute_ex"))
        return NULL;
    uint64_t globals = symbol_lookup_exported(binary, "executor_globals");
    const struct php_layout *known = globals ? find_version(binary) : NULL;
    if (!known) {
        refuse_version(error);
        return NULL;
    }
    struct php_layout *layout = memcpy(must_allocate(1, sizeof *layout), known, sizeof *layout);
    layout->machine = binary->machine;
    layout->globals = globals;
    layout->server = symbol_lookup_exported(binary, "sapi_module");
    symbol_lookup_each(binary, "execute_ex", note_interpreter, layout);
    return layout;
}
