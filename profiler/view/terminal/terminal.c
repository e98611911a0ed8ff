#include "view/terminal/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum {
    USUAL_WIDTH = 80,
    LEAST_ROOM = 12,
};

struct terminal terminal_of(FILE *stream)
{
    struct terminal terminal = {.stream = stream, .width = TERMINAL_UNLIMITED};
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return terminal;
    terminal.width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    const char *no_color = getenv("NO_COLOR"), *type = getenv("TERM");
    terminal.has_color = !(no_color && *no_color) && type && strcmp(type, "dumb") != 0;
    return terminal;
}

const char *terminal_style(const struct terminal *terminal, enum terminal_style style)
{
    static const char *const sequences[] = {
        [TERMINAL_PLAIN] = "\033[m",     [TERMINAL_BOLD] = "\033[0;1m",
        [TERMINAL_DIM] = "\033[0;2m",    [TERMINAL_RED] = "\033[0;31m",
        [TERMINAL_GREEN] = "\033[0;32m", [TERMINAL_YELLOW] = "\033[0;33m",
        [TERMINAL_BLUE] = "\033[0;34m",
    };
    return terminal->has_color ? sequences[style] : "";
}

size_t terminal_room(const struct terminal *terminal, size_t used)
{
    return terminal->width > used + LEAST_ROOM ? terminal->width - used : LEAST_ROOM;
}

// Moves past one character, and returns its columns.
static size_t take_character(const char **text)
{
    const char *start = (*text)++;
    if (!(*start & 0x80))
        return 1;
    while ((**text & 0xc0) == 0x80)
        ++*text;

    // Names are UTF-8 whatever the user's locale is.
    static __thread locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    wchar_t character = 0;
    mbrtowc(&character, start, *text - start, &(mbstate_t){0});
    int width = wcwidth(character);
    uselocale(previous);
    return character && width >= 0 ? width : 1;
}

size_t terminal_text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

size_t terminal_write_fitted(const struct terminal *terminal, const char *text, size_t columns)
{
    size_t left = terminal_text_width(text), used = 0;
    if (left > columns) {
        // A qualified name or a path has its most telling part last, so both ends stay.
        const char *head = text;
        for (const char *next = text;; text = next) {
            size_t width = take_character(&next);
            if (used + width > columns / 2)
                break;
            used += width;
        }
        fprintf(terminal->stream, "%.*s…", (int)(text - head), head);
        for (left -= used++; *text && used + left > columns;)
            left -= take_character(&text);
    }
    fputs(text, terminal->stream);
    return used + left;
}

void terminal_write_wrapped(const struct terminal *terminal, const char *text, int indent)
{
    size_t room = terminal_room(terminal, indent);
    do {
        const char *next = text, *space = NULL;
        size_t used = 0;
        while (*next && (used <= room || !space)) {
            if (*next == ' ')
                space = next;
            used += take_character(&next);
        }
        const char *end = used > room && space ? space : next;
        fprintf(terminal->stream, "%*s%.*s\n", indent, "", (int)(end - text), text);
        text = end + strspn(end, " ");
    } while (*text);
}
