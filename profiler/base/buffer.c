#include "base/buffer.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size)
        buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
    return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 64;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);
        if (length < 0)
            must_have(NULL);
        if ((size_t)length < room) {
            buffer->size += length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *next = buffer_reserve(buffer, howmany(64, 7));
    for (; value >= 0x80; value >>= 7)
        *next++ = value | 0x80;
    *next++ = value;
    buffer->size = next - buffer->bytes;
}

void buffer_append_signed_varint(struct buffer *buffer, int64_t value)
{
    buffer_append_varint(buffer, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->bytes;
}
