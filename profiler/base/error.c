#include "base/error.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->fix[0] = '\0';
    return false;
}

bool error_suggest(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->fix, sizeof error->fix, format, arguments);
    va_end(arguments);
    return false;
}

static void print_line(const char *prefix, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer clean = {0};
    text_clean(&clean, text, strlen(text));
    fprintf(stderr, "%s%s\n", prefix, buffer_text(&clean));
}

void error_print(const struct error *error)
{
    print_line("flamewalk: ", error->message);
    if (error->fix[0])
        print_line("  fix: ", error->fix);
}

void say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_line("flamewalk: ", text);
}
