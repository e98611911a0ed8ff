// Following machine code along all its branches, the cheapest path first.
#pragma once

#include "containers.h"
#include "evidence.h"
#include "symbolic.h"

// What each assumption adds to a path's cost.
enum {
    UNWIND_COST_CALL = 2,         // that a call returns
    UNWIND_COST_PADDED_CALL = 24, // that it returns even though padding follows it
    UNWIND_COST_SWITCH = 24,      // that the code after a `switch` is one of its cases
};

struct unwind_path {
    uint64_t pc;
    unsigned cost;
    unsigned run_length; // instructions since the last call
    bool has_jumped;     // to get to `pc`
    bool is_unstacking;  // the last change to the stack pointer took something off the stack
    bool follows_call;
    bool is_sp_lower_bound; // copied from the rule that ended the path
    bool has_compared_sp;   // and found it equal to another register

    int32_t most_unstacked; // the furthest that the stack pointer has been above its start
    uint8_t compared[2];    // what the last instruction compared, or UNWIND_NO_REGISTER

    // The stack pointer at the first call and at the last, or unknown.
    struct unwind_value first_call_sp, last_call_sp;

    struct unwind_spans spans; // the code that moved the stack pointer
    struct unwind_state state;
};

struct unwind_paths {
    const struct unwind_target *target;
    uint64_t function_end; // no path falls through this; may be 0
    size_t budget;         // instructions left
    struct unwind_terms terms;
    enum unwind_flow exit_flow; // these two describe the last UNWIND_STEP_LEFT
    struct unwind_value exit_target;

    // Private.
    struct unwind_path *waiting;
    size_t waiting_count, waiting_capacity;
    struct unwind_index seen;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[1024];
};

// Starts with no path. `*first` is set to one that is at `pc` and has done nothing yet.
void unwind_paths_init(struct unwind_paths *paths, const struct unwind_arch *arch,
                       const struct unwind_target *target, uint64_t pc, struct unwind_path *first);
void unwind_paths_deinit(struct unwind_paths *paths);

// Notes that `path` has just come back from a call.
void unwind_paths_note_call(struct unwind_paths *paths, struct unwind_path *path);

// Replaces `*path` with the cheapest one that is waiting. Fails if there is none.
bool unwind_paths_take(struct unwind_paths *paths, struct unwind_path *path);

enum unwind_step {
    UNWIND_STEP_ON,    // `path` is at its next instruction
    UNWIND_STEP_ENDED, // it leads nowhere new, or has been set aside to wait
    UNWIND_STEP_LEFT,  // it returns, or jumps to an address that is not a constant
};

// Runs one instruction. The other side of a branch becomes a waiting path.
enum unwind_step unwind_paths_step(struct unwind_paths *paths, struct unwind_path *path);
