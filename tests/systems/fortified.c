// What static libraries that were compiled for glibc call, and musl lacks. See `run`.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN: the names and the parameters are glibc's

int __vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments)
{
    return vfprintf(stream, format, arguments);
}

int __vsnprintf_chk(char *out, size_t size, int flag, size_t room, const char *format,
                    va_list arguments)
{
    return vsnprintf(out, size, format, arguments);
}

#define WITH_ARGUMENTS(call)     \
    va_list arguments;           \
    va_start(arguments, format); \
    int result = call;           \
    va_end(arguments);           \
    return result

int __fprintf_chk(FILE *stream, int flag, const char *format, ...)
{
    WITH_ARGUMENTS(vfprintf(stream, format, arguments));
}

int __snprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsnprintf(out, size, format, arguments));
}

int __sprintf_chk(char *out, int flag, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsnprintf(out, room, format, arguments));
}

int __asprintf_chk(char **out, int flag, const char *format, ...)
{
    WITH_ARGUMENTS(vasprintf(out, format, arguments));
}

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    return memcpy(to, from, size);
}

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
    return strncpy(to, from, size);
}

#define WITHOUT_CHECK(name)                                       \
    char *__##name##_chk(char *to, const char *from, size_t room) \
    {                                                             \
        return name(to, from);                                    \
    }

WITHOUT_CHECK(stpcpy)
WITHOUT_CHECK(strcpy)
WITHOUT_CHECK(strcat)

// libdw calls it when it is out of memory.
void error(int status, int cause, const char *format, ...)
{
    abort();
}

// NOLINTEND
