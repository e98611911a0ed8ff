#include "view/abbreviation.h"

#include <string.h>

#include "base/text.h"

static bool fits(const char *text, size_t columns)
{
    // The first test avoids measuring a huge name once for each of its parts.
    return strlen(text) / 4 <= columns && terminal_text_width(text) <= columns;
}

char *abbreviate(const char *name, size_t columns)
{
    AUTO_FREE char *copy = must_duplicate(name);
    char *rest = copy, *space = strchr(rest, ' '), *parameters = strchr(rest, '(');
    if (!fits(rest, columns) && text_ends_with(rest, ")") && space && space + 1 < parameters &&
        memchr(space, '.', parameters - space)) {
        *parameters = '\0';
        rest = space + 1;
        while (!fits(rest, columns) && strchr(rest, '.'))
            rest = strchr(rest, '.') + 1;
    }
    for (char *end;
         !fits(rest, columns) && text_starts_with(end = rest + strcspn(rest, ":<("), "::");)
        rest = end + strlen("::");
    return must_duplicate(rest);
}

size_t abbreviation_write(const struct terminal *terminal, const char *name, size_t columns)
{
    if (columns < 2 || fits(name, columns))
        return terminal_write_fitted(terminal, name, columns);
    AUTO_FREE char *part = abbreviate(name, columns - 1);
    AUTO_FREE char *marked = must_format("%s%s", strcmp(part, name) ? "…" : "", part);
    return terminal_write_fitted(terminal, marked, columns);
}
