// The calls at one address, with the text that they point at. A zeroed list is empty.
#pragma once

#include "base/table.h"
#include "dwarf/debug_info.h"

struct symbol_call {
    const char *name;       // demangled and short
    const char *whole_name; // null if the same
    const char *file;       // null if unknown
    uint32_t line;
};

// A name as it was given, and its two spellings.
struct spelled_name {
    char *given;
    enum name_kind kind;
    const char *suffix;
    char *brief, *whole;
};

struct call_list {
    struct call_sink sink; // adds to this list, once call_list_clear has run
    VECTOR(struct symbol_call) calls;
    // Kept between searches: demangling costs more than the rest, and a function has many
    // addresses. Paths are among them, with no spellings.
    TABLE(struct spelled_name) names;
};

void call_list_deinit(struct call_list *list);
void call_list_clear(struct call_list *list);

// A copy of `text` that lasts as long as the list. Null stays null.
const char *call_list_keep(struct call_list *list, const char *text);

// Adds the caller of those before it. `suffix`, a constant, follows both spellings of the name.
// `file` may be null.
void call_list_add(struct call_list *list, const char *name, enum name_kind kind,
                   const char *suffix, const char *file, uint32_t line);
