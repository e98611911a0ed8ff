// The journal's envelope: numbered, checksummed, compressed blocks in zstd's skippable frames.
#pragma once

#include <stdbool.h>
#include <zstd.h>

#include "base/buffer.h"

#define BLOCK_VERSION 1

// Of a block's records, once decompressed.
#define BLOCK_MAX_SIZE (64 << 20)

// A block is padded until its records are at most this many times its size, so that a reader can
// refuse a decompression bomb and still take a real recording of any length.
#define BLOCK_MAX_EXPANSION 256

struct block {
    uint32_t version;
    uint32_t sequence;  // from 0
    uint64_t recording; // random, and the same in all blocks of one recording
    const uint8_t *compressed;
    size_t compressed_size;
};

// Appends a block of the current version to `out`.
void block_encode(ZSTD_CCtx *zstd, uint64_t recording, uint32_t sequence,
                  const struct buffer *records, struct buffer *out);

// Finds the first intact block at or after `*offset`, and moves `*offset` past it.
bool block_find(const uint8_t *bytes, size_t size, size_t *offset, struct block *block);

// Replaces the contents of `records`.
bool block_decode(ZSTD_DCtx *zstd, const struct block *block, struct buffer *records);

// Whether the bytes begin as a block does, as far as they go.
bool block_seems_to_start(const uint8_t *bytes, size_t size);
