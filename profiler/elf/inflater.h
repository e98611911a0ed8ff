// Decompresses a stream a piece at a time, so that what lies past the last piece costs nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum inflater_format {
    INFLATE_ZLIB,
    INFLATE_ZSTD,
};

typedef bool inflater_source(void *context, uint64_t offset, void *bytes, size_t size);

struct inflater;

// The stream is what `source` gives from offset `from` up to `to`.
struct inflater *inflater_create(enum inflater_format format, inflater_source *source,
                                 void *context, uint64_t from, uint64_t to);

// Takes null.
void inflater_destroy(struct inflater *inflater);

// Returns how many bytes it wrote: fewer than `size` only at the end or at damage.
size_t inflater_read(struct inflater *inflater, void *bytes, size_t size);
