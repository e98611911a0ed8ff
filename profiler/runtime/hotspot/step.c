#include "runtime/hotspot/step.h"

#include <sys/param.h>

#include "base/hash.h"
#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/processor.h"

// Enough for a barrier that saves and restores every register.
#define LOOK_AHEAD 640

uint64_t hotspot_step_word(const struct hotspot_step *step, uint64_t address)
{
    uint64_t word = 0;
    return step->query->read_stack(step->query->context, address, &word) ? word : 0;
}

uint64_t hotspot_step_register(const struct hotspot_step *step, unsigned number)
{
    uint64_t value = 0;
    return step->query->read_register(step->query->context, number, &value) ? value : 0;
}

static bool is_returned_to(struct hotspot_jvm *jvm, uint64_t pc)
{
    if (!hotspot_jvm_heap_at(jvm, pc))
        return false;
    if (pc == jvm->continuation_barrier || hotspot_is_called_from_interpreter(jvm, pc))
        return true;
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, pc);
    return blob && (blob->kind == HOTSPOT_WRAPPER || hotspot_blob_has_point_at(blob, pc));
}

void hotspot_step_take(const struct hotspot_step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    *step->caller = (struct unwind_frame){.pc = hotspot_strip_signature(pc), .sp = sp, .fp = fp};
}

bool hotspot_step_try(const struct hotspot_step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    hotspot_step_take(step, pc, sp, fp);
    return sp >= step->frame->sp && is_returned_to(step->jvm, step->caller->pc);
}

bool hotspot_step_try_frame(const struct hotspot_step *step, uint32_t size)
{
    uint64_t sp = step->frame->sp + size;
    return size && hotspot_step_try(step, hotspot_step_word(step, sp - HOTSPOT_WORD), sp,
                                    hotspot_step_word(step, sp - 2 * HOTSPOT_WORD));
}

uint32_t hotspot_step_count_pushed(const struct hotspot_step *step, const struct hotspot_blob *blob)
{
    struct hotspot_jvm *jvm = step->jvm;
    const struct hotspot_processor *processor = jvm->binary.processor;
    uint64_t pc = step->frame->pc, key = hash_number(blob->identity + pc);
    struct hotspot_pushed *known = &jvm->pushed[key % ARRAY_LENGTH(jvm->pushed)];
    if (known->key == key)
        return known->size;
    uint8_t code[LOOK_AHEAD];
    size_t size = MIN(sizeof code, blob->code_end - pc);
    if (!remote_read(jvm->memory, pc, code, size))
        return 0;
    if (blob->kind == HOTSPOT_COMPILED)
        size = processor->find_epilogue(code, size, blob->frame_size);
    *known = (struct hotspot_pushed){key, unwind_count_popped(processor->machine, code, size)};
    return known->size;
}
