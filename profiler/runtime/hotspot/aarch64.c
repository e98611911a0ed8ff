#include <sys/param.h>

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/processor.h"
#include "runtime/hotspot/step.h"

enum {
    EXCEPTION_PC = 3, // the return address, while an exception is passed on
    METHOD = 12,
    EXPRESSION_SP = 20, // the caller's stack pointer, once an interpreted frame has been left
    BYTECODE = 22,
    LINK = 30,
    WORD = HOTSPOT_WORD,
    INSTRUCTION = 4,

    // In instructions.
    LONGEST_PROLOGUE = 48,
    LONGEST_EXIT = 8,
    LONGEST_CALL_STUB = 8,
    LONGEST_ADAPTER = 1024,
};

#define PUSH_RECORD 0xa9bf7bfd // stp x29, x30, [sp, #-16]!
#define POP_RECORD 0xa8c17bfd  // ldp x29, x30, [sp], #16
#define PAIR_MASK 0xffff83e0   // all of those but their two registers
#define MOV_FP_SP 0x910003fd
#define MOV_SP_FP 0x910003bf
#define BR_X8 0xd61f0100

// Where a caller leaves its stack pointer for the interpreter.
static unsigned caller_sp_register(const struct hotspot_jvm *jvm)
{
    return jvm->binary.version >= 21 ? 19 : 13;
}

// ret, br or b.
static bool is_jump(uint32_t instruction)
{
    return (instruction & 0xffbffc1f) == 0xd61f0000 || instruction >> 26 == 5;
}

// The caller's address is still, or again, in the link register.
static bool try_link(const struct hotspot_step *step, uint64_t sp, uint64_t fp)
{
    return hotspot_step_try(step, hotspot_step_register(step, LINK), MAX(sp, step->frame->sp), fp);
}

static bool leave_frameless(const struct hotspot_step *step)
{
    return try_link(step, step->frame->sp, step->frame->fp);
}

// C1's pushes the return address and the exception, and the others a frame record.
static bool leave_thrower(const struct hotspot_step *step, uint32_t size)
{
    const struct unwind_frame *frame = step->frame;
    if (!size)
        return leave_frameless(step) ||
               hotspot_step_try(step, hotspot_step_register(step, EXCEPTION_PC), frame->sp,
                                frame->fp);
    return hotspot_step_try_frame(step, size) ||
           hotspot_step_try(step, hotspot_step_word(step, frame->sp), frame->sp + size, frame->fp);
}

// ---- Compiled methods ----

// How much of a frame exists at an instruction.
struct extent {
    uint32_t size;
    bool has_record; // of the caller's frame pointer and address, at its top
};

// A prologue is "sub sp, sp, N; stp x29, x30, [sp, N - 16]". For a large frame it pushes that
// record first.
static struct extent after_prologue(const uint32_t *code, size_t count, uint32_t frame_size)
{
    struct extent extent = {0};
    for (size_t i = 0; i < count && !(extent.has_record && extent.size == frame_size); i++) {
        if ((code[i] & 0xff8003ff) == 0xd10003ff) // sub sp, sp, N
            extent.size += (code[i] >> 10 & 0xfff) << (code[i] >> 22 & 1 ? 12 : 0);
        else if (code[i] == 0xcb2863ff) // sub sp, sp, x8
            extent.size = frame_size;
        else if (code[i] == PUSH_RECORD)
            extent = (struct extent){2 * WORD, true};
        else if ((code[i] & 0xffc07fff) == 0xa9007bfd) // stp x29, x30, [sp, N]
            extent.has_record = true;
    }
    return extent;
}

// ldp x29, x30, [sp, N]
static bool is_loading_record(uint32_t instruction)
{
    return (instruction & 0xffc07fff) == 0xa9407bfd;
}

static size_t find_epilogue(const uint8_t *code, size_t size, uint32_t frame_size)
{
    (void)frame_size;
    uint32_t pair[2];
    size_t offset = 0;
    for (; offset + sizeof pair <= size; offset += INSTRUCTION) {
        memcpy(pair, code + offset, sizeof pair);
        if (is_loading_record(pair[0]) || pair[1] == POP_RECORD)
            break;
    }
    return offset;
}

// An epilogue undoes a prologue, and then polls for a safepoint. `code` is the next instruction,
// and has LONGEST_EXIT before it.
static bool is_past_epilogue(const uint32_t *code)
{
    for (const uint32_t *at = code - 1; at > code - LONGEST_EXIT && !is_jump(*at); at--)
        if (*at == POP_RECORD || is_loading_record(at[-1]))
            return true;
    return false;
}

// Among the stubs after the body, a call to the interpreter or to far code loads x8 and jumps.
static bool is_in_call_stub(const uint32_t *code)
{
    const uint32_t *at = *code == BR_X8 ? code - 1 : code;
    while (at < code + LONGEST_CALL_STUB &&
           (*at == 0xd5033fdf || *at == 0x58000048 || // isb; ldr x8, . + 8
            (*at & 0xdf800000) == 0xd2800000))        // movz, movk
        at++;
    return *at == BR_X8;
}

static bool leave_method(const struct hotspot_step *step, const struct hotspot_blob *blob)
{
    struct remote *memory = step->jvm->memory;
    uint64_t pc = step->frame->pc;
    // Before the entry is the check of the receiver's class.
    if (pc < blob->frame_complete && pc <= blob->entry)
        return leave_frameless(step);
    uint32_t start[LONGEST_PROLOGUE], around[LONGEST_EXIT + LONGEST_CALL_STUB + 1];
    if (pc - blob->entry < sizeof start && pc < blob->stubs &&
        remote_read(memory, blob->entry, start, pc - blob->entry)) {
        struct extent extent =
            after_prologue(start, (pc - blob->entry) / INSTRUCTION, blob->frame_size);
        if (!extent.has_record)
            return try_link(step, step->frame->sp + extent.size, step->frame->fp);
        if (extent.size != blob->frame_size)
            return hotspot_step_try_frame(step, extent.size);
    }
    remote_read(memory, pc - (uint64_t)LONGEST_EXIT * INSTRUCTION, around, sizeof around);
    const uint32_t *code = around + LONGEST_EXIT;
    if (pc >= blob->stubs)
        return is_in_call_stub(code) ? leave_frameless(step)
                                     : hotspot_step_try_frame(step, blob->frame_size);
    if (is_past_epilogue(code))
        return leave_frameless(step);
    if (*code == POP_RECORD)
        return hotspot_step_try_frame(step, 2 * WORD);
    uint32_t pushed = is_loading_record(code[-1]) ? 0 : hotspot_step_count_pushed(step, blob);
    return hotspot_step_try_frame(step, blob->frame_size + pushed);
}

// ---- The interpreter ----

// 0 outside the codelet.
static uint32_t instruction_at(const struct hotspot_codelet *codelet, uint32_t offset)
{
    uint32_t instruction = 0;
    if (offset < codelet->size && codelet->size - offset >= sizeof instruction)
        memcpy(&instruction, codelet->code + offset, sizeof instruction);
    return instruction;
}

// The offset of an entry's "add x29, sp, N", or its size.
static uint32_t find_frame_pointer(const struct hotspot_codelet *entry)
{
    uint32_t offset = 0;
    for (; offset < entry->size; offset += INSTRUCTION) {
        uint32_t instruction = instruction_at(entry, offset);
        if ((instruction & 0xffc003ff) == MOV_FP_SP && instruction != MOV_FP_SP)
            break;
    }
    return offset;
}

// After its frame pointer is set, an entry saves the caller's stack pointer just below that, with
// "stp xzr, SP, [sp, N - 16]".
static uint32_t find_link(const struct hotspot_codelet *entry)
{
    uint32_t offset = find_frame_pointer(entry);
    uint32_t words = (instruction_at(entry, offset) >> 10 & 0xfff) / WORD - 2;
    for (; offset < entry->size; offset += INSTRUCTION)
        if ((instruction_at(entry, offset) & 0xffff83ff) == (0xa90003ff | words << 15))
            return offset;
    return 0;
}

static bool is_restoring_sp(uint32_t instruction)
{
    return instruction == 0x927cee9f || instruction == 0x9100029f; // and sp, x20, -16; mov sp, x20
}

// Every way out of a frame is "mov sp, x29; ldp x29, x30, [sp], 16", then sets sp from x20, and
// soon jumps. The collectors' barriers use the first two for frames of their own.
static bool is_exit(const struct hotspot_codelet *codelet, uint32_t offset)
{
    if (instruction_at(codelet, offset) != MOV_SP_FP)
        return false;
    for (uint32_t i = 2; i < LONGEST_EXIT; i++)
        if (is_restoring_sp(instruction_at(codelet, offset + i * INSTRUCTION)))
            return true;
    return false;
}

static bool has_left(const struct hotspot_codelet *codelet, uint32_t offset)
{
    for (uint32_t back = 1; back <= 2 * LONGEST_EXIT; back++) {
        uint32_t earlier = offset - back * INSTRUCTION;
        if (is_jump(instruction_at(codelet, earlier)))
            break;
        if (is_exit(codelet, earlier))
            return true;
    }
    return false;
}

// Where the caller's stack pointer is on the way out. Java 25 moves it to x20 only at the end.
static unsigned find_exit_register(const struct hotspot_codelet *codelet, uint32_t offset)
{
    for (uint32_t i = 0; i < LONGEST_EXIT; i++) {
        uint32_t instruction = instruction_at(codelet, offset + i * INSTRUCTION);
        if (is_restoring_sp(instruction) || is_jump(instruction))
            break;
        if ((instruction & 0xffe0ffff) == (0xaa0003e0 | EXPRESSION_SP)) // mov x20, xN
            return instruction >> 16 & 31;
    }
    return EXPRESSION_SP;
}

// To call a stub, such an entry goes back to its caller's stack pointer, and keeps the return
// address in a register that the stub preserves.
static bool leave_intrinsic(const struct hotspot_step *step)
{
    uint64_t pc = hotspot_step_register(step, step->jvm->binary.version >= 21 ? 23 : 19);
    return hotspot_step_try(step, pc, step->frame->sp + step->frame->is_return_address * WORD,
                            step->frame->fp) &&
           hotspot_is_called_from_interpreter(step->jvm, pc);
}

static bool leave_interpreter(const struct hotspot_step *step,
                              struct hotspot_interpreter_state state)
{
    uint64_t fp = step->frame->fp;
    if (state.phase != HOTSPOT_LEAVING) {
        uint64_t sp = hotspot_step_register(step, caller_sp_register(step->jvm));
        if (state.phase == HOTSPOT_INTRINSIC)
            return try_link(step, sp, fp) || leave_intrinsic(step);
        bool is_linked = state.offset > find_frame_pointer(state.codelet);
        return try_link(step, sp, is_linked ? hotspot_step_word(step, fp) : fp);
    }
    uint64_t sp = hotspot_step_register(step, find_exit_register(state.codelet, state.offset)) &
                  ~UINT64_C(15);
    if (instruction_at(state.codelet, state.offset) != POP_RECORD)
        return try_link(step, sp, fp);
    return hotspot_step_try(step, hotspot_step_word(step, fp + WORD), MAX(sp, fp + 2 * WORD),
                            hotspot_step_word(step, fp));
}

// The half that leads to compiled code comes first. Its callers have frame pointers, so only the
// return address matters. The other half may push a register, or make a frame to repair the call
// site, and ends by noting the caller's stack pointer.
static bool leave_adapter(const struct hotspot_step *step, uint64_t start)
{
    const struct unwind_frame *frame = step->frame;
    unsigned noted = caller_sp_register(step->jvm);
    uint32_t code[LONGEST_ADAPTER];
    size_t size = frame->pc - start;
    if (size > sizeof code || !remote_read(step->jvm->memory, start, code, size))
        return false;
    for (size_t i = size / INSTRUCTION; i-- && (code[i] & PAIR_MASK) != (POP_RECORD & PAIR_MASK);) {
        if (code[i] == (0x910003e0 | noted)) // mov NOTED, sp
            return try_link(step, hotspot_step_register(step, noted), frame->fp);
        if ((code[i] & PAIR_MASK) == (PUSH_RECORD & PAIR_MASK))
            return try_link(step, frame->sp + 2 * WORD, frame->fp);
        if (code[i] == MOV_FP_SP)
            return hotspot_step_try_frame(step, frame->fp + 2 * WORD - frame->sp);
    }
    return leave_frameless(step);
}

// ZGC's colors take the low 16 bits.
static uint64_t uncolor(uint64_t reference)
{
    return reference >> 48 || !(reference >> 16) ? reference >> 16 : reference;
}

const struct hotspot_processor hotspot_aarch64 = {
    .machine = EM_AARCH64,
    .method_register = METHOD,
    .bytecode_register = BYTECODE,
    .pool_cache_slot = -7,
    .uncolor = uncolor,
    .find_link = find_link,
    .has_left = has_left,
    .find_epilogue = find_epilogue,
    .leave_interpreter = leave_interpreter,
    .leave_method = leave_method,
    .leave_adapter = leave_adapter,
    .leave_frameless = leave_frameless,
    .leave_thrower = leave_thrower,
};
