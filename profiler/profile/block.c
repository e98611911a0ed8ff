#include "profile/block.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

enum {
    SKIPPABLE_MAGIC = 0x184d2a57,
    FRAME_HEADER_SIZE = 8,
    COMPRESSION_LEVEL = 1, // columns of differences hold few repeats for higher levels to find
};

// The same in every version, so that any reader can tell a later version from damage.
struct header {
    uint32_t magic;
    uint32_t frame_size; // of all that follows this field
    char signature[8];
    uint32_t checksum; // of all that follows this field
    uint32_t version;
    uint64_t recording;
    uint32_t sequence;
} __attribute__((packed));

static const struct header blank = {
    .magic = SKIPPABLE_MAGIC,
    .signature = {'f', 'l', 'a', 'm', 'e', 'w', 'l', 'k'},
    .version = BLOCK_VERSION,
};

static uint32_t checksum(const uint8_t *block, size_t size)
{
    size_t from = offsetof(struct header, version);
    return crc32_z(0, block + from, size - from);
}

// Writes a skippable frame of `size` bytes, which decompression passes over.
static void pad(uint8_t *at, size_t size)
{
    uint32_t frame[] = {ZSTD_MAGIC_SKIPPABLE_START, size - FRAME_HEADER_SIZE};
    memset(at, 0, size);
    memcpy(at, frame, sizeof frame);
}

void block_encode(ZSTD_CCtx *zstd, uint64_t recording, uint32_t sequence,
                  const struct buffer *records, struct buffer *out)
{
    struct header header = blank;
    size_t room = ZSTD_compressBound(records->size);
    uint8_t *block = buffer_reserve(out, sizeof header + room);
    size_t size = ZSTD_compressCCtx(zstd, block + sizeof header, room, records->bytes,
                                    records->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        must_have(NULL); // nothing else can make compression fail
    size += sizeof header;
    size_t least = howmany(records->size, BLOCK_MAX_EXPANSION);
    if (size < least) { // then nearly all of the room is left
        pad(block + size, least - size + FRAME_HEADER_SIZE);
        size = least + FRAME_HEADER_SIZE;
    }

    header.frame_size = size - offsetof(struct header, signature);
    header.recording = recording;
    header.sequence = sequence;
    memcpy(block, &header, sizeof header);
    header.checksum = checksum(block, size);
    memcpy(block, &header, sizeof header);
    out->size += size;
}

// The size of the intact block at `bytes`, or 0.
static size_t parse(const uint8_t *bytes, size_t left, struct block *block)
{
    struct header header;
    if (left < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    size_t size = offsetof(struct header, signature) + (size_t)header.frame_size;
    if (header.magic != SKIPPABLE_MAGIC || size < sizeof header || size > left ||
        header.checksum != checksum(bytes, size))
        return 0;
    *block = (struct block){
        .version = header.version,
        .sequence = header.sequence,
        .recording = header.recording,
        .compressed = bytes + sizeof header,
        .compressed_size = size - sizeof header,
    };
    return size;
}

bool block_find(const uint8_t *bytes, size_t size, size_t *offset, struct block *block)
{
    const size_t lead = offsetof(struct header, signature);
    for (size_t at = *offset; at + lead < size; at++) {
        const uint8_t *signature =
            memmem(bytes + at + lead, size - at - lead, blank.signature, sizeof blank.signature);
        if (!signature)
            break;
        at = signature - lead - bytes;
        size_t length = parse(bytes + at, size - at, block);
        if (length) {
            *offset = at + length;
            return true;
        }
    }
    return false;
}

bool block_decode(ZSTD_DCtx *zstd, const struct block *block, struct buffer *records)
{
    records->size = 0;
    // The values for "unknown" and "error" are above any limit.
    unsigned long long size = ZSTD_getFrameContentSize(block->compressed, block->compressed_size);
    if (size > BLOCK_MAX_SIZE ||
        ZSTD_decompressDCtx(zstd, buffer_reserve(records, size), size, block->compressed,
                            block->compressed_size) != size)
        return false;
    records->size = size;
    return true;
}

bool block_seems_to_start(const uint8_t *bytes, size_t size)
{
    return size >= sizeof blank.magic && !memcmp(bytes, &blank, sizeof blank.magic);
}
