// Puts jitdump files together in memory.
#pragma once

#include "base/buffer.h"

enum {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_LINES,
    JITDUMP_CLOSE,
    JITDUMP_UNWIND,
    JITDUMP_CODE_BYTE = 0x90,
};

void jitdump_write_header(struct buffer *out, uint64_t flags);

void jitdump_write_record(struct buffer *out, uint32_t kind, uint64_t time, const void *body,
                          size_t size);

// The code is `size` times JITDUMP_CODE_BYTE.
void jitdump_write_load(struct buffer *out, uint64_t time, uint64_t start, uint64_t size,
                        const char *name);
