#include "base/buffer.h"

#include <stdarg.h>

#include "base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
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

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->bytes;
}
