// The calls of one search's result, with the text that they point at. A zeroed list is empty.
#pragma once

#include "symbol/spelling.h"
#include "symbol/symbols.h"

struct call_list {
    VECTOR(struct symbol_call) calls;
    VECTOR(char *) texts;
};

void call_list_deinit(struct call_list *list);
void call_list_clear(struct call_list *list);

// Adds the caller of those before it. `suffix` follows both spellings of the name. `file` may be
// null.
void call_list_add(struct call_list *list, const char *name, enum name_kind kind,
                   const char *suffix, const char *file, uint32_t line);
