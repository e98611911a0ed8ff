// Bytes being put together. A zeroed buffer is empty.
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

// Makes room for `size` more bytes and returns it. The caller adds what it used to `buffer->size`.
uint8_t *buffer_reserve(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

// LEB128, as protocol buffers have it too. The signed form is zigzag-coded.
void buffer_append_varint(struct buffer *buffer, uint64_t value);
void buffer_append_signed_varint(struct buffer *buffer, int64_t value);

// The contents with a NUL after them, valid until the buffer changes.
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
