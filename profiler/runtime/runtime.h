// Reads a language runtime's own records from outside, as a debugger would. Each runtime is a
// folder with one `struct runtime`, listed in runtimes.c.
//
// A reader is given registers, frames and a way to read memory, so a test can run it on made-up
// bytes. That memory is untrusted, and other threads change it: bound every loop and size, check
// every type tag, and test the identity of whatever is cached.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"
#include "runtime/remote.h"
#include "runtime/script_stack.h"
#include "unwind/unwind.h"

// A thread at the moment of a sample.
struct runtime_thread {
    uint64_t time;
    int tid; // as the profiler knows it; good for a key

    // How the process itself knows it: an address inside the C library's `struct pthread`, or else,
    // where the library tells the kernel of none, its tid in its own namespace. Only for `read`.
    uint64_t descriptor;
    int inner_tid;

    bool was_read; // for `complete`: whether `read` succeeded for this sample

    uint64_t pc, sp;
    const uint64_t *registers; // by DWARF number; null for a thread that was read while blocked
    const uint8_t *stack;      // the kernel's copy, from `sp` up
    size_t stack_size;
};

// The native frames of that sample.
struct runtime_walk {
    const struct unwind_frame *frames; // leaf first
    size_t depth;
    bool is_complete;

    // Whether the code at an address belongs to no binary.
    bool (*is_generated)(void *context, uint64_t address);

    // A word of the stack as it was at the sample. Fails if that part was not copied.
    bool (*read_stack)(void *context, uint64_t address, uint64_t *word);

    void *context;

    // Whether the page of an address is in memory, so that reading it disturbs nothing.
    bool (*is_resident)(void *context, uint64_t address);

    // What other runtimes have made of this sample so far, with hosts; may be null.
    const struct script_stack *others;
};

struct runtime {
    const char *name; // "CPython"

    // Once for each binary, so it must be quick to turn another down. Returns the layout of the
    // runtime in it, to be freed with free(); or null. If it is a version that cannot be read, it
    // also sets `error` to a sentence that says so.
    void *(*recognize)(struct elf_file *binary, struct error *error);

    // Returns the state for one process, which may not have started its runtime yet. `layout` lasts
    // only for the call. `bias` is an address in memory minus the binary's own.
    void *(*attach)(const void *layout, uint64_t bias);
    void (*detach)(void *state);

    // Each of the next two may be null. Each returns false if the records made no sense, and the
    // sample then keeps only its native frames. They may run at the same time, on two threads, so
    // they must not change the same part of the state.

    // While the thread is held or blocked: adds its frames to the empty `stack`. The program waits
    // for this, so it should only copy bytes and follow pointers. Calls for one process take turns.
    // It may instead leave bytes of its own in `stack->text`, for `complete` to turn into frames.
    bool (*read)(void *state, struct remote *memory, const struct runtime_thread *thread,
                 struct script_stack *stack);

    // After the walk, some milliseconds later: changes the frames that `read` gave, or adds its
    // own.
    bool (*complete)(void *state, struct remote *memory, const struct runtime_thread *thread,
                     const struct runtime_walk *walk, struct script_stack *stack);

    // Whether `complete` finds all frames even for a sample that `read` missed.
    bool is_read_optional;

    // During the walk, on the thread of `complete`; may be null. If the generated code at `address`
    // is this runtime's, says what it knows of the frame there, and returns true. The unwinder
    // keeps the answer until the code changes, and reads the code itself where it gets none.
    bool (*find_code)(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code);

    // Likewise, for a runtime that takes the step from its frames to their callers itself. `time`
    // is the sample's. See `unwind_target`.
    enum unwind_verdict (*find_caller)(void *state, struct remote *memory, uint64_t time,
                                       const struct unwind_query *query,
                                       struct unwind_frame *caller);

    // If a walk finds no caller for its last frame; may be null. Given what `read` left, sets the
    // pc, sp and fp of that caller, from which the walk then goes on.
    bool (*find_lost_caller)(void *state, const struct script_stack *held,
                             const struct runtime_walk *walk, struct unwind_frame *caller);

    // Before each walk, on the thread of `complete`; may be null. `stack` is what `read` gave.
    void (*begin_walk)(void *state, const struct runtime_thread *thread,
                       const struct script_stack *stack);

    // Whether `read` is worth holding samples for at present. Asked on the thread of `complete`, up
    // to 100 times a second. Null means always.
    bool (*wants_holding)(void *state, struct remote *memory);

    // It adds no calls to those that the walk finds, so a stack is whole without it.
    bool only_names;
};

// Ends in null.
extern const struct runtime *const runtimes[];

// The index of the walked frame, from `first` on, that holds an address of the stack; their number
// if there is none.
size_t runtime_find_host(const struct runtime_walk *walk, size_t first, uint64_t address);

// Whether a walked frame is in generated code that no other runtime has named.
bool runtime_is_unnamed(const struct runtime_walk *walk, size_t index);
