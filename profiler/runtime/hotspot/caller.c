#include "runtime/hotspot/caller.h"

#include <sys/param.h>

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/prologue.h"
#include "runtime/hotspot/stubs.h"

enum {
    WORD = 8,
    LONGEST_ADAPTER = 4096,
    LARGEST_SAVE_AREA = 4096,
};

struct step {
    struct hotspot_jvm *jvm;
    const struct unwind_query *query;
    const struct unwind_frame *frame;
    struct unwind_frame *caller;
};

static bool has_point_at(const struct hotspot_blob *blob, uint64_t pc)
{
    const struct hotspot_point *point = hotspot_blob_next_point(blob, pc);
    return hotspot_blob_is_deopt_handler(blob, pc) || (point && blob->code + point->offset == pc);
}

bool hotspot_is_returned_to(struct hotspot_jvm *jvm, uint64_t pc)
{
    if (!hotspot_jvm_heap_at(jvm, pc))
        return false;
    if (pc == jvm->call_stub_return || hotspot_interpreter_at(jvm, pc, true).is_returned_to)
        return true;
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, pc);
    return blob && (blob->kind == HOTSPOT_WRAPPER || has_point_at(blob, pc));
}

// 0 if it was not copied.
static uint64_t word_at(const struct step *step, uint64_t address)
{
    uint64_t word = 0;
    return step->query->read_stack(step->query->context, address, &word) ? word : 0;
}

// 0 if it is not known.
static uint64_t register_of(const struct step *step, unsigned number)
{
    uint64_t value = 0;
    return step->query->read_register(step->query->context, number, &value) ? value : 0;
}

// Takes a caller if Java code can return there.
static bool try_caller(const struct step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    *step->caller = (struct unwind_frame){.pc = pc, .sp = sp, .fp = fp};
    return sp >= step->frame->sp && hotspot_is_returned_to(step->jvm, pc);
}

static bool try_extent(const struct step *step, struct hotspot_extent extent)
{
    uint64_t sp = step->frame->sp + extent.size;
    return extent.size &&
           try_caller(step, word_at(step, sp - WORD), sp,
                      extent.is_fp_saved ? word_at(step, sp - WORD - WORD) : step->frame->fp);
}

// While arguments are moved, the return address is first on top of the stack and then in rax.
static bool try_rax_or_top(const struct step *step, uint64_t sp)
{
    const struct unwind_frame *frame = step->frame;
    return try_caller(step, register_of(step, HOTSPOT_RAX), sp, frame->fp) ||
           try_caller(step, word_at(step, frame->sp), sp, frame->fp);
}

// For a frame whose size is beyond doubt. Its caller may also be a stub.
static enum unwind_verdict take_if_in_code_cache(const struct step *step)
{
    return hotspot_jvm_heap_at(step->jvm, step->caller->pc) ? UNWIND_CALLER_FOUND
                                                            : UNWIND_CALLER_LOST;
}

// A compiled caller's frame may have been extended for the arguments, so the interpreter keeps the
// stack pointer from before that.
static enum unwind_verdict leave_interpreter(const struct step *step,
                                             struct hotspot_interpreter_state state)
{
    const struct unwind_frame *frame = step->frame;
    if (state.phase == HOTSPOT_RUNNING) {
        if (frame->fp < frame->sp)
            return UNWIND_CALLER_LOST;
        *step->caller = (struct unwind_frame){
            .pc = word_at(step, frame->fp + WORD),
            .sp = word_at(step, frame->fp + (int64_t)HOTSPOT_SLOT_CALLER_SP * WORD),
            .fp = word_at(step, frame->fp),
        };
        return step->caller->sp > frame->fp ? take_if_in_code_cache(step) : UNWIND_CALLER_LOST;
    }
    if (frame->is_return_address)
        return state.phase == HOTSPOT_INTRINSIC ? UNWIND_CALLER_BY_CODE : UNWIND_CALLER_LOST;

    bool is_found;
    if (state.phase == HOTSPOT_INTRINSIC || state.phase == HOTSPOT_ENTERING)
        is_found = try_rax_or_top(step, register_of(step, HOTSPOT_R13));
    else if (state.phase == HOTSPOT_LINKING)
        is_found = try_caller(step, word_at(step, frame->sp + state.pushed),
                              register_of(step, HOTSPOT_R13),
                              state.pushed ? word_at(step, frame->sp) : frame->fp);
    else
        is_found =
            try_caller(step,
                       state.phase == HOTSPOT_LEFT ? word_at(step, frame->sp)
                                                   : register_of(step, state.return_register),
                       register_of(step, state.sp_register), frame->fp);
    return is_found                           ? UNWIND_CALLER_FOUND
           : state.phase == HOTSPOT_INTRINSIC ? UNWIND_CALLER_BY_CODE
                                              : UNWIND_CALLER_LOST;
}

// The half that leads to compiled code comes first. Its callers have frame pointers, so only the
// return address matters. The other half ends by noting the caller's stack pointer in r13.
static bool leave_adapter(const struct step *step, uint64_t start)
{
    static const char *const notes[] = {
        "\x58\x4c\x8b\xec",     // pop rax; mov r13, rsp
        "\x4c\x8d\x6c\x24\x08", // lea r13, [rsp + 8]
    };
    const struct unwind_frame *frame = step->frame;
    uint8_t code[LONGEST_ADAPTER];
    size_t size = frame->pc - start;
    if (size > sizeof code || !remote_read(step->jvm->memory, start, code, size))
        return false;
    array_for_each (note, notes)
        if (memmem(code, size, *note, strlen(*note)))
            return try_rax_or_top(step, register_of(step, HOTSPOT_R13));
    // Before that it may call the JVM to repair the call site, with its own stack pointer in r13.
    static const char keep[] = "\x4c\x8b\xec"; // mov r13, rsp
    uint64_t r13 = register_of(step, HOTSPOT_R13);
    if (memmem(code, size, keep, strlen(keep)) && r13 - frame->sp < LARGEST_SAVE_AREA &&
        try_caller(step, word_at(step, r13), r13 + WORD, frame->fp))
        return true;
    uint64_t rax = register_of(step, HOTSPOT_RAX);
    bool is_from_interpreter =
        size && (rax == step->jvm->call_stub_return ||
                 hotspot_interpreter_at(step->jvm, rax, true).is_returned_to);
    return is_from_interpreter ? try_caller(step, rax, frame->sp, frame->fp)
                               : try_extent(step, (struct hotspot_extent){WORD, false});
}

// Looking at a caller can free `blob`, so each branch is done with it by then.
static enum unwind_verdict leave_blob(const struct step *step, const struct hotspot_blob *blob)
{
    struct hotspot_jvm *jvm = step->jvm;
    const struct unwind_frame *frame = step->frame;
    const struct hotspot_extent whole = {blob->frame_size, true};
    bool is_found = false;
    if (blob->kind == HOTSPOT_COMPILED && frame->is_return_address) {
        // A call with no point is to a routine of the JVM's, and registers may have been pushed.
        if (!has_point_at(blob, frame->pc))
            return UNWIND_CALLER_BY_CODE;
        bool is_certain = hotspot_life_covers_sample(jvm, &blob->life);
        return try_extent(step, whole) ? UNWIND_CALLER_FOUND
               : is_certain            ? take_if_in_code_cache(step)
                                       : UNWIND_CALLER_LOST;
    }
    if (blob->kind == HOTSPOT_COMPILED) {
        is_found = try_extent(step, hotspot_extent_at(blob, frame->pc, jvm->memory));
    } else if (blob->kind == HOTSPOT_ADAPTER) {
        return leave_adapter(step, blob->code) ? UNWIND_CALLER_FOUND : UNWIND_CALLER_LOST;
    } else if (blob->kind == HOTSPOT_THROWER) {
        // It aligns the stack for its one call.
        is_found = try_extent(
            step, (struct hotspot_extent){WORD + WORD * frame->is_return_address, false});
    } else if (frame->is_return_address) {
        // What returns to the start of a stub is the last thawed frame of a virtual thread. Its
        // callers are still in the heap.
        const struct hotspot_stub *stub = whole.size ? NULL : hotspot_stub_at(jvm, frame->pc);
        if (stub && stub->start == frame->pc)
            return UNWIND_CALLER_LOST;
        is_found = try_extent(step, whole);
    } else if (blob->kind == HOTSPOT_DISPATCH ||
               (blob->kind == HOTSPOT_WRAPPER && blob->frame_size <= WORD)) {
        is_found = try_extent(step, (struct hotspot_extent){WORD, false});
    }
    return is_found ? UNWIND_CALLER_FOUND : UNWIND_CALLER_BY_CODE;
}

enum unwind_verdict hotspot_find_caller(struct hotspot_jvm *jvm, const struct unwind_query *query,
                                        struct unwind_frame *caller)
{
    const struct unwind_frame *frame = query->frame;
    const struct step step = {jvm, query, frame, caller};
    *caller = (struct unwind_frame){0};
    if (!hotspot_jvm_heap_at(jvm, frame->pc))
        return UNWIND_CALLER_NOT_MINE;
    if (frame->pc == jvm->call_stub_return) {
        *caller = (struct unwind_frame){.pc = word_at(&step, frame->fp + WORD),
                                        .sp = frame->fp + WORD + WORD,
                                        .fp = word_at(&step, frame->fp)};
        return UNWIND_CALLER_FOUND;
    }
    struct hotspot_interpreter_state state =
        hotspot_interpreter_at(jvm, frame->pc, frame->is_return_address);
    if (state.phase != HOTSPOT_OUTSIDE)
        return leave_interpreter(&step, state);
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, unwind_frame_address(frame));
    return blob ? leave_blob(&step, blob) : UNWIND_CALLER_LOST;
}
