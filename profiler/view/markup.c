#include "view/markup.h"

#include <string.h>

void markup_write(FILE *stream, const char *text, size_t length)
{
    for (const char *end = text + length; text < end; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", *text);
        else
            putc_unlocked(*text, stream);
    }
}
