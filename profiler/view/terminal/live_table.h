// The screen of `top`: a ranking that keys sort, filter and open. It does no input or output of its
// own, so a test can press its keys.
#pragma once

#include "view/ranking.h"
#include "view/terminal/terminal.h"

// Keys that are no characters.
enum {
    LIVE_UP = 0x100,
    LIVE_DOWN,
    LIVE_LEFT,
    LIVE_RIGHT,
    LIVE_PAGE_UP,
    LIVE_PAGE_DOWN,
};

enum live_action {
    LIVE_NOTHING,
    LIVE_SAVE,
    LIVE_QUIT,
};

// A zeroed one shows all functions by self.
struct live_table {
    bool whole_names, shows_runtime;
    bool is_paused;    // the caller then keeps its profile
    char message[256]; // shown in place of the keys, until one is pressed

    // Private. Functions are kept by name, since each profile numbers them anew.
    VECTOR(struct live_step {
        enum ranking_scope scope;
        char *function;
    }) steps;
    char *selected; // null for the first row, whichever that is
    char *first;    // that row, as last drawn
    long move;      // of the selection, at the next drawing
    size_t first_row, height;
    bool by_total, is_typing;
    char filter[64];
};

void live_table_deinit(struct live_table *table);

// Draw after each key, which is when a move of the selection takes effect.
enum live_action live_table_press(struct live_table *table, int key);

// Writes `height` lines, but at least six. Adds strings and stacks to `profile`.
void live_table_draw(struct live_table *table, struct profile *profile,
                     const struct terminal *terminal, size_t height);

// Without keys or a selection: a line of figures, and the first `limit` rows.
void live_table_print(const struct live_table *table, struct profile *profile,
                      const struct terminal *terminal, size_t limit);
