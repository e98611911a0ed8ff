// A main for the fuzz targets that needs no libFuzzer, so that any build can run them. It gives the
// target each file on its command line: whole, and then damaged in the same ways on every run.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

enum {
    VARIANTS = 48,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Variant 0 is the seed itself. Of the others, a quarter are cut short and the rest have a few
// bytes changed. The copy has no spare room, so that a sanitizer sees a read past its end.
static void try_variant(const struct buffer *seed, unsigned variant)
{
    unsigned state = variant;
    size_t size = variant % 4 == 1 ? 1 + rand_r(&state) % seed->size : seed->size;
    AUTO_FREE uint8_t *copy = memcpy(must_allocate(size, 1), seed->bytes, size);
    for (unsigned i = 0; variant && variant % 4 != 1 && i <= variant % 5; i++) {
        size_t offset = rand_r(&state) % size;
        copy[offset] = i % 2 ? 0xff : rand_r(&state);
    }
    LLVMFuzzerTestOneInput(copy, size);
}

static bool read_seed(const char *path, struct buffer *seed)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char piece[4096];
    for (size_t size = sizeof piece; size == sizeof piece;) {
        size = fread(piece, 1, sizeof piece, file);
        buffer_append(seed, piece, size);
    }
    fclose(file);
    return seed->size > 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        CLEANUP(buffer_deinit) struct buffer seed = {0};
        if (!read_seed(argv[i], &seed)) {
            fprintf(stderr, "%s is missing or empty\n", argv[i]);
            return EXIT_FAILURE;
        }
        for (unsigned variant = 0; variant < VARIANTS; variant++) {
            fprintf(stderr, "%s, variant %u\n", argv[i], variant);
            try_variant(&seed, variant);
        }
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
