// Takes the input as a binary, with its symbol tables and DWARF, and as a name.
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "symbol/spelling.h"
#include "symbol/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void name_code(struct binary *binary)
{
    struct symbols *symbols = symbols_create(binary);
    for (size_t i = 0; i < MIN(binary->segments.count, 2); i++) {
        const struct binary_segment *segment = &binary->segments.items[i];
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
    struct binary *binary = binary_create(descriptor, "binary", file_access_own(), NULL);
    if (binary)
        name_code(binary);
    binary_release(binary);
    return 0;
}
