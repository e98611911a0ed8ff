// A profile's samples as distinct call chains, and a cursor that walks one from its leaf to its
// root. A chain has what a table lists: functions, inlined ones too, and markers such as
// [sleeping].
#pragma once

#include "profile/profile.h"

struct call_chain {
    uint32_t stack;
    uint32_t state, truncation, root; // strings: the markers around the stack; 0 where absent
    uint64_t weight;
};

struct call_chains {
    TABLE(struct call_chain) list; // from index 1
    uint64_t weight;
};

// With `no_runtime`, as in struct shape, this adds stacks to `profile`. It adds strings in any
// case.
void call_chains_init(struct call_chains *chains, struct profile *profile,
                      const struct profile_sample *samples, size_t count, bool no_runtime);
void call_chains_deinit(struct call_chains *chains);

// Gives a chain of the list. Taking them in order this way makes them quicker to walk.
const struct call_chain *call_chains_visit(const struct call_chains *chains,
                                           const struct profile *profile, size_t id);

// Stands at a place, or else at a marker.
struct call_cursor {
    uint32_t place, marker;
    struct call_chain rest; // private
};

// A new cursor stands before the leaf.
static inline struct call_cursor call_cursor_of(const struct call_chain *chain)
{
    return (struct call_cursor){.rest = *chain};
}

static inline bool call_cursor_take(struct call_cursor *cursor, uint32_t *marker)
{
    cursor->marker = *marker;
    *marker = 0;
    return cursor->marker;
}

// Moves to the caller. Returns false past the root.
static inline bool call_cursor_next(const struct profile *profile, struct call_cursor *cursor)
{
    struct call_chain *rest = &cursor->rest;
    if (call_cursor_take(cursor, &rest->state))
        return true;
    cursor->place = profile->places.items[cursor->place].caller;
    while (!cursor->place && rest->stack) {
        const struct profile_stack *stack = &profile->stacks.items[rest->stack];
        cursor->place = profile->frames.items[stack->frame].place;
        rest->stack = stack->caller;
    }
    return cursor->place || call_cursor_take(cursor, &rest->truncation) ||
           call_cursor_take(cursor, &rest->root);
}

// Whether it stands at the function or marker whose short or whole name is the string `name`.
bool call_cursor_is_at(const struct profile *profile, const struct call_cursor *cursor,
                       uint32_t name);

// The call of a function that is nearest to the root. A recursive function's callers and callees
// are those of that call, so that each sample counts once.
struct outermost_call {
    struct call_cursor call, callee;
    size_t distance; // from the leaf; `callee` is valid if this is not 0
    bool is_running; // the leaf is the function, in this call or a deeper one
};

bool call_chain_find(const struct profile *profile, const struct call_chain *chain, uint32_t name,
                     struct outermost_call *found);
