// Numbered lines of plain or zstd-compressed text, read a piece at a time.
//
// A byte-order mark and each line's ending and trailing blanks are removed.
#pragma once

#include <zstd.h>

#include "profile/import/source.h"

#define LINES_MAX_LENGTH (16 << 20)

// Of zstd text, once decompressed. Other text may have any size: gzip expands 1,032 times at most.
#define LINES_MAX_EXPANSION (UINT64_C(4) << 30)

struct lines {
    const char *name; // for messages
    uint64_t number;  // of the latest line
    bool failed;

    // Private.
    gzFile source;
    ZSTD_DCtx *zstd;
    struct buffer compressed, text;
    size_t compressed_used, text_used;
    char ending;
};

bool lines_are_compressed(const struct buffer *head);

// Takes `head`, which was read from `source` already. zstd text must be in it whole. `source` may
// be null. Call lines_deinit even if this fails.
bool lines_init(struct lines *lines, struct buffer *head, gzFile source, const char *name,
                struct error *error);
void lines_deinit(struct lines *lines);

// Before any line is taken: the start of the text, with a NUL after it.
const char *lines_peek(struct lines *lines, size_t *size);

// The next line, which the caller may change, or null at the end or when `failed`.
char *lines_next(struct lines *lines, struct error *error);

// Sets `failed`, and an error that names the file and the latest line. Returns false.
bool lines_fail(struct lines *lines, struct error *error, const char *format, ...) PRINTF_LIKE(3);
