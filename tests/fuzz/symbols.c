// Takes the input as a binary, with its symbol tables and DWARF, and as a name.
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "symbol/spelling.h"
#include "symbol/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void name_code(const struct object *object)
{
    struct symbols *symbols = symbols_create(object);
    for (size_t i = 0; i < MIN(object->segments.count, 2); i++) {
        const struct object_segment *segment = &object->segments.items[i];
        for (uint64_t offset = 0; offset < MIN(segment->size, 2048); offset += 11) {
            struct symbol symbol;
            uint64_t address = segment->address + offset;
            if (symbols_find(symbols, address, &symbol) && address - symbol.start >= symbol.size)
                abort();
        }
    }
    symbols_destroy(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *name = must_have(strndup((const char *)bytes, size));
    CLEANUP(buffer_deinit) struct buffer brief = {0}, whole = {0};
    for (enum name_kind kind = NAME_LINKED; kind <= NAME_GO; kind++)
        spell(name, kind, &brief, &whole);

    int descriptor = memfd_create("binary", MFD_CLOEXEC);
    if (!file_write_all(descriptor, bytes, size))
        abort();
    struct viewpoint *own = viewpoint_own();
    struct object *object = object_create(descriptor, "binary", own, NULL);
    if (object)
        name_code(object);
    object_release(object);
    viewpoint_release(own);
    return 0;
}
