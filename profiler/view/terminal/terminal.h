// Text for people: fitted and coloured on a terminal, whole and plain anywhere else.
//
// Text given to these functions must be clean already, as a profile's strings are.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define TERMINAL_UNLIMITED SIZE_MAX

struct terminal {
    FILE *stream;
    size_t width; // in columns; TERMINAL_UNLIMITED unless the stream is a terminal
    bool has_color;
};

enum terminal_style {
    TERMINAL_PLAIN,
    TERMINAL_BOLD,
    TERMINAL_DIM,
    TERMINAL_RED,
    TERMINAL_GREEN,
    TERMINAL_YELLOW,
    TERMINAL_BLUE,
};

// Respects NO_COLOR and TERM=dumb.
struct terminal terminal_of(FILE *stream);

// The sequence that switches to a style, or "" without colour.
const char *terminal_style(const struct terminal *terminal, enum terminal_style style);

// The columns left on a line that has `used` of them, but always enough to recognise a name.
size_t terminal_room(const struct terminal *terminal, size_t used);

size_t terminal_text_width(const char *text);

// Writes at most `columns` of the text, leaving out its middle if it must. Returns the columns
// used.
size_t terminal_write_fitted(const struct terminal *terminal, const char *text, size_t columns);

// Writes a paragraph and its newline, with `indent` spaces before each line.
void terminal_write_wrapped(const struct terminal *terminal, const char *text, int indent);
