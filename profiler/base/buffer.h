// Bytes being put together. A zeroed buffer is empty.
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

void buffer_grow(struct buffer *buffer, size_t size);

// Makes room for `size` more bytes and returns it. The caller adds what it used to `buffer->size`.
static inline __attribute__((returns_nonnull)) uint8_t *buffer_reserve(struct buffer *buffer,
                                                                       size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size)
        buffer_grow(buffer, size);
    return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

// LEB128, as protocol buffers have it too. The signed form is zigzag-coded.
static inline void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *next = buffer_reserve(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        *next++ = value | 0x80;
    *next++ = value;
    buffer->size = next - buffer->bytes;
}

static inline void buffer_append_signed_varint(struct buffer *buffer, int64_t value)
{
    buffer_append_varint(buffer, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

// The contents with a NUL after them, valid until the buffer changes.
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
