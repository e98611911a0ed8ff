// unwind: from a thread's registers and a copy of its stack to the chain of its callers.
//
// An `unwinder` serves one address space. It learns about code through the callbacks of an
// `unwind_target`, turns what it learns about each address into a small rule, and keeps the rule,
// so a walk over known addresses touches only that cache and the stack bytes. It never searches the
// stack for likely return addresses: where it cannot know the caller, it stops and says why.
//
// The library never prints or exits. Running out of memory only costs it caching or ends a walk
// early. No handle may be used by two threads at once, nor two unwinders that share tables.
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// ---- Tables: what one binary says about its own frames ----

struct unwind_tables;

// Supplies the binary's separate debug file, or null. Called only if the binary's own tables leave
// an address uncovered, and then once, unless it is retried. The result must outlive the tables.
typedef Elf *unwind_debug_file_fn(void *context);

// Reads `elf` on demand, so it must outlive the tables. One set of tables serves every process that
// maps the binary. `debug_file` may be null. Returns null when out of memory.
struct unwind_tables *unwind_tables_create(Elf *elf, unwind_debug_file_fn *debug_file,
                                           void *context);
void unwind_tables_destroy(struct unwind_tables *tables);

// Asks again for a debug file that was not there yet. Returns whether that has added call-frame
// information; unwinders must then forget what they learnt without it.
bool unwind_tables_retry_debug_file(struct unwind_tables *tables);

// The extent that call-frame information gives for the function around `address`. All three are
// addresses in the binary, before any load bias.
bool unwind_tables_find_function(struct unwind_tables *tables, uint64_t address, uint64_t *start,
                                 uint64_t *end);

// The start of the first function after `address`, from the bytes of an `.eh_frame_hdr` that is at
// `header_address`; or UINT64_MAX. Needs no tables, so it is safe on any thread.
uint64_t unwind_next_function(const void *header, size_t size, uint64_t header_address,
                              uint64_t address);

// ---- The target: how an unwinder learns about code ----

// What is known about the executable memory at one address.
struct unwind_code {
    struct unwind_tables *tables; // of the binary mapped there, or null
    uint64_t bias;                // address in memory minus address in the binary
    bool is_generated;            // written at run time, so it may change

    // The generated function there, if its runtime said; otherwise zeros.
    uint64_t function_start, function_end;

    // That function's `.eh_frame`, if any, and the address that its relative pointers assume for
    // it.
    const void *eh_frame;
    size_t eh_frame_size;
    uint64_t eh_frame_address;

    // If the runtime said how large the frame is at this very address: the distance from the stack
    // pointer to the caller's, just below which lies the return address; and how far below it the
    // caller's frame pointer is saved, or 0 if that register still holds it.
    uint32_t frame_size, saved_fp_depth;

    // If the runtime said: the calls that this function makes from that address on are made with
    // the frame pointer at its own frame record. Whatever code comes to replace it must do the
    // same.
    uint64_t linked_from;

    // If it is jumped to by an interpreter in a binary, and runs in that function's frame: an
    // address there whose rule holds here too, with `frame_size` more bytes. If it `may_be_called`
    // instead, that rule is used only where the code itself shows no return.
    uint64_t host_pc;
    bool may_be_called;

    uint64_t mapping_start, mapping_end; // around generated code; the unwinder does not use them

    // The runtime plants the next address at the bottom of its stacks, as if a call returned there.
    bool is_before_planted;

    bool is_provisional; // its runtime may know more later, so the rule lasts for this epoch only

    bool is_returned_to; // its runtime makes this a return address, although no call precedes it
};

struct unwind_frame;

// A frame in generated code, as its runtime is asked about it.
struct unwind_query {
    const struct unwind_frame *frame;

    // Each fails if the value is not known. Registers go by their DWARF numbers.
    bool (*read_stack)(void *context, uint64_t address, uint64_t *word);
    bool (*read_register)(void *context, unsigned number, uint64_t *value);
    void *context;
};

// Code that a runtime calls its own is taken to use the frame pointer as any other register, so no
// caller is guessed from that, or from the kernel's chain.
enum unwind_verdict {
    UNWIND_CALLER_NOT_MINE,
    UNWIND_CALLER_FOUND,
    UNWIND_CALLER_BY_CODE, // the unwinder is to read the code
    UNWIND_CALLER_LOST,    // the walk ends here
};

struct unwind_target {
    // Fills the zeroed `*code`, or returns false if `address` is not executable. What it points at
    // need last only until the walk returns.
    bool (*find_code)(void *context, uint64_t address, struct unwind_code *code);

    // Copies up to `size` bytes of code, as they were when the sample was taken, and returns how
    // many it could.
    size_t (*read_code)(void *context, uint64_t address, void *bytes, size_t size);

    void *context;

    // May be null. Asked first at a frame in generated code. Unless it disowns the code, it is
    // asked on every walk. With UNWIND_CALLER_FOUND, it has set the `pc`, `sp` and `fp` of
    // `*caller`.
    enum unwind_verdict (*find_caller)(void *context, const struct unwind_query *query,
                                       struct unwind_frame *caller);
};

// ---- Walking ----

#define UNWIND_MAX_REGISTERS 32

// A copy of some memory.
struct unwind_piece {
    const uint8_t *bytes;
    uint64_t start, size;
};

struct unwind_sample {
    uint64_t pc;
    uint64_t registers[UNWIND_MAX_REGISTERS]; // the general registers, by DWARF number

    bool has_only_sp; // the other general registers are unknown, and 0

    uint64_t signature_bits; // those of a return address that pointer authentication may have set

    const void *stack; // a copy that starts at the stack pointer
    size_t stack_size;

    // If more of the stack is known, or of one that a signal interrupted: all that is, the copy
    // above included, in order of address.
    const struct unwind_piece *pieces;
    size_t piece_count;

    // The kernel's frame-pointer chain, leaf first and starting with `pc`. May be empty. On
    // riscv64 it lacks a word, which is taken from `stack`.
    const uint64_t *chain;
    size_t chain_length;

    // Generated code is taken to stay the same for as long as this does. When it differs, a rule
    // for such code is checked against the target before it is used again.
    uint64_t code_epoch;
};

enum unwind_mode {
    UNWIND_MODE_AUTO,  // each frame by the first of the methods below that works
    UNWIND_MODE_CFI,   // call-frame information and signal frames alone
    UNWIND_MODE_CHAIN, // the sample's chain, and its link register if any
};

// How a frame was found from the one it called.
enum unwind_method {
    UNWIND_BY_REGISTERS, // it is the leaf
    UNWIND_BY_CFI,
    UNWIND_BY_CODE,          // by following the machine code to its return
    UNWIND_BY_FRAME_POINTER, // from the stack copy, and checked
    UNWIND_BY_CHAIN,         // from the sample's chain
    UNWIND_BY_RUNTIME,       // from the target's `find_caller`
};

struct unwind_frame {
    uint64_t pc;
    uint64_t sp, fp;        // its stack and frame pointers; 0 where they are not known
    uint8_t method;         // an `enum unwind_method`
    bool is_return_address; // false for the leaf and for code that a signal interrupted
};

// An address inside the frame's current instruction. A return address is already past it, and can
// lie in the next function when the call never returns.
static inline uint64_t unwind_frame_address(const struct unwind_frame *frame)
{
    return frame->pc - frame->is_return_address;
}

// A frame is the outermost if its call-frame information says so, or if its code is recognised as a
// start: a program's entry point, the C library's caller of `main` or of a thread's routine, or the
// bottom of a goroutine, a Go scheduler stack or a coroutine's stack. A return address that a
// coroutine library planted there is no caller, and gives no frame.
enum unwind_end {
    UNWIND_END_ROOT,       // reached the outermost frame of the thread
    UNWIND_END_STACK_COPY, // the caller lies outside the copied stack
    UNWIND_END_NO_RULE,    // nothing tells where this code keeps its caller
    UNWIND_END_BAD_FRAME,  // what should be the caller is not code, or the stack loops
    UNWIND_END_TOO_DEEP,   // no room for more frames
};

struct unwind_result {
    size_t depth;
    enum unwind_end end;
};

struct unwinder;

// `machine` is an ELF machine number: EM_X86_64, EM_AARCH64, EM_RISCV for riscv64, or EM_386, which
// has only UNWIND_MODE_CHAIN. Keeps a copy of `*target`. Returns null for another machine, or when
// out of memory.
struct unwinder *unwinder_create(int machine, const struct unwind_target *target);
void unwinder_destroy(struct unwinder *unwinder);

// Drops what was learnt about [start, end). Call it when something else is mapped there, and before
// destroying the tables of what was.
void unwinder_forget(struct unwinder *unwinder, uint64_t start, uint64_t end);

// Fills `frames`, leaf first. Every frame but the leaf is in executable memory. A change between
// UNWIND_MODE_AUTO and UNWIND_MODE_CFI empties the unwinder's cache.
struct unwind_result unwind_walk(struct unwinder *unwinder, enum unwind_mode mode,
                                 const struct unwind_sample *sample, struct unwind_frame *frames,
                                 size_t capacity);

// Walks on from `caller`, a frame with a return address that was found some other way. It becomes
// the first of `frames`. The sample's stack must start at its stack pointer.
struct unwind_result unwind_walk_from(struct unwinder *unwinder, enum unwind_mode mode,
                                      const struct unwind_sample *sample,
                                      const struct unwind_frame *caller,
                                      struct unwind_frame *frames, size_t capacity);

// Whether call-frame information shows that a frame of the last walk is no link in the chain of
// frame pointers, which therefore misses its caller.
bool unwind_lacks_frame_record(const struct unwinder *unwinder, const struct unwind_frame *frame);

// ---- For a runtime that knows its frames' usual sizes ----

// How many bytes the straight code at the start of `code` takes off the stack, beyond what it puts
// there itself. It passes calls, forward jumps and a few branches, and does not count a return.
uint32_t unwind_count_popped(int machine, const void *code, size_t size);
