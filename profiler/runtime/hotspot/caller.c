#include "runtime/hotspot/caller.h"

#include <sys/param.h>

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/processor.h"

// For a frame whose size is beyond doubt. Its caller may also be a stub.
static enum unwind_verdict take_if_in_code_cache(const struct hotspot_step *step)
{
    return hotspot_jvm_heap_at(step->jvm, step->caller->pc) ? UNWIND_CALLER_FOUND
                                                            : UNWIND_CALLER_LOST;
}

static void follow_frame_pointer(const struct hotspot_step *step, uint64_t least_sp)
{
    uint64_t fp = step->frame->fp;
    hotspot_step_take(step, hotspot_step_word(step, fp + HOTSPOT_WORD),
                      MAX(least_sp, fp + 2 * HOTSPOT_WORD), hotspot_step_word(step, fp));
}

// A compiled caller's frame may have been extended for the arguments, so the interpreter keeps the
// stack pointer from before that. On aarch64, an interpreted caller's may lie below its callee.
static enum unwind_verdict leave_interpreter(const struct hotspot_step *step,
                                             struct hotspot_interpreter_state state)
{
    const struct unwind_frame *frame = step->frame;
    if (state.phase == HOTSPOT_RUNNING) {
        uint64_t slot = frame->fp + (int64_t)HOTSPOT_SLOT_CALLER_SP * HOTSPOT_WORD;
        if (frame->fp < frame->sp)
            return UNWIND_CALLER_LOST;
        uint64_t sp = hotspot_step_word(step, slot);
        follow_frame_pointer(step, sp);
        return sp > frame->fp || hotspot_is_called_from_interpreter(step->jvm, step->caller->pc)
                   ? take_if_in_code_cache(step)
                   : UNWIND_CALLER_LOST;
    }
    if ((!frame->is_return_address || state.phase == HOTSPOT_INTRINSIC) &&
        step->jvm->binary.processor->leave_interpreter(step, state))
        return UNWIND_CALLER_FOUND;
    return state.phase == HOTSPOT_INTRINSIC ? UNWIND_CALLER_BY_CODE : UNWIND_CALLER_LOST;
}

// Looking at a caller can free `blob`, so each branch is done with it by then.
static enum unwind_verdict leave_blob(const struct hotspot_step *step,
                                      const struct hotspot_blob *blob)
{
    struct hotspot_jvm *jvm = step->jvm;
    const struct hotspot_processor *processor = jvm->binary.processor;
    const struct unwind_frame *frame = step->frame;
    bool is_found = false;
    if (blob->kind == HOTSPOT_COMPILED && frame->is_return_address) {
        // A call with no point is to a routine of the JVM's, and registers may have been pushed.
        if (!hotspot_blob_has_point_at(blob, frame->pc))
            return hotspot_step_try_frame(step,
                                          blob->frame_size + hotspot_step_count_pushed(step, blob))
                       ? UNWIND_CALLER_FOUND
                       : UNWIND_CALLER_BY_CODE;
        bool is_certain = hotspot_life_covers_sample(jvm, &blob->life);
        return hotspot_step_try_frame(step, blob->frame_size) ? UNWIND_CALLER_FOUND
               : is_certain                                   ? take_if_in_code_cache(step)
                                                              : UNWIND_CALLER_LOST;
    }
    if (blob->kind == HOTSPOT_COMPILED) {
        is_found = processor->leave_method(step, blob);
    } else if (blob->kind == HOTSPOT_ADAPTER) {
        return processor->leave_adapter(step, blob->code) ? UNWIND_CALLER_FOUND
                                                          : UNWIND_CALLER_LOST;
    } else if (blob->kind == HOTSPOT_THROWER) {
        is_found = frame->is_return_address && blob->frame_size
                       ? hotspot_step_try_frame(step, blob->frame_size)
                       : processor->leave_thrower(step, hotspot_step_count_pushed(step, blob));
    } else if (frame->is_return_address) {
        is_found = hotspot_step_try_frame(step, blob->frame_size);
    } else if (blob->kind == HOTSPOT_DISPATCH ||
               (blob->kind == HOTSPOT_WRAPPER && blob->frame_size <= HOTSPOT_WORD)) {
        is_found = processor->leave_frameless(step);
    }
    return is_found ? UNWIND_CALLER_FOUND : UNWIND_CALLER_BY_CODE;
}

enum unwind_verdict hotspot_find_caller(const struct hotspot_step *step)
{
    struct hotspot_jvm *jvm = step->jvm;
    const struct unwind_frame *frame = step->frame;
    if (frame->pc == jvm->call_stub_return) {
        follow_frame_pointer(step, 0);
        return UNWIND_CALLER_FOUND;
    }
    struct hotspot_interpreter_state state =
        hotspot_interpreter_at(jvm, frame->pc, frame->is_return_address);
    if (state.phase != HOTSPOT_OUTSIDE)
        return leave_interpreter(step, state);
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, unwind_frame_address(frame));
    return blob ? leave_blob(step, blob) : UNWIND_CALLER_LOST;
}
