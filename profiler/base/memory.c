#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

void *must_have(void *pointer)
{
    if (!pointer) {
        fputs("flamewalk: out of memory\n", stderr);
        _exit(EXIT_OWN_FAILURE);
    }
    return pointer;
}

void *must_allocate(size_t count, size_t size)
{
    return must_have(calloc(count ? count : 1, size));
}

char *must_duplicate(const char *text)
{
    return must_have(strdup(text));
}

char *must_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_have(length < 0 ? NULL : text);
}

void memory_advise(void *start, size_t size, int advice)
{
    size_t within = (uintptr_t)start % getpagesize();
    madvise((char *)start - within, within + size, advice);
}
