#include "view/export/json.h"

#include <assert.h>
#include <stdarg.h>

#ifdef HAVE_JANSSON

#include <jansson.h>

bool json_check_available(struct error *error)
{
    (void)error;
    return true;
}

static void write_packed(FILE *stream, bool has_brackets, const char *format, va_list arguments)
{
    json_error_t failure;
    json_t *value = json_vpack_ex(&failure, 0, format, arguments);
    assert(value || json_error_code(&failure) == json_error_out_of_memory);
    json_dumpf(must_have(value), stream,
               JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) |
                   (has_brackets ? 0 : JSON_EMBED));
    json_decref(value);
}

#else

bool json_check_available(struct error *error)
{
    error_set(error, "this flamewalk was built without Jansson, so it cannot write JSON");
    return error_suggest(error, "install libjansson-dev, and configure without --without-jansson");
}

static void write_packed(FILE *stream __attribute__((unused)),
                         bool has_brackets __attribute__((unused)),
                         const char *format __attribute__((unused)),
                         va_list arguments __attribute__((unused)))
{
    abort();
}

#endif

void json_write(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_packed(stream, true, format, arguments);
    va_end(arguments);
}

void json_write_members(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_packed(stream, false, format, arguments);
    va_end(arguments);
}
