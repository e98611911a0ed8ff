// Bounds-checked reading of binary data. A read past the end yields zero or null and sets `failed`,
// which stays set, so a parser checks once after a run of reads.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    cursor->next += size;
    cursor->left -= size;
    return bytes;
}

// An unsigned number of up to 8 bytes, least significant first.
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "flamewalk needs a little-endian host");

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_number(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_number(cursor, 8);
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_signed_varint(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

// Text that ends in a NUL. Yields "" on failure.
static inline const char *cursor_text(struct cursor *cursor)
{
    const char *text = cursor_bytes(cursor, strnlen((const char *)cursor->next, cursor->left) + 1);
    return text ? text : "";
}
