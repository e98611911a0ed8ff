// A terminal that a command takes over: its other screen, and its keys as they are pressed.
#pragma once

#include <termios.h>

#include "base/error.h"
#include "view/terminal/terminal.h"

struct screen {
    int input;                // -1 without a controlling terminal
    struct terminal terminal; // its own stream, on what standard output was
    size_t height;

    // Private.
    struct termios modes;
    FILE *held_output;
    off_t printed; // of that
    int saved_errors;
};

// From here on, what we or a command would write to the terminal is kept in a file, and a command
// gets none of its keys. Standard output must be a terminal.
bool screen_init(struct screen *screen, struct error *error);

// Each prints what was kept so far, and lets our own messages through again.
void screen_release(struct screen *screen);
void screen_deinit(struct screen *screen);

void screen_enter(struct screen *screen);
void screen_leave(struct screen *screen);

// Updates the terminal's width and the height.
void screen_measure(struct screen *screen);

// Replaces what is shown by these lines.
void screen_show(struct screen *screen, char *text);

// Takes the first key from `*bytes`, as live_table_press wants it; 0 for one that it does not know.
int screen_decode_key(const char **bytes);
