#include <sys/param.h>

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/processor.h"
#include "runtime/hotspot/step.h"

enum {
    RAX = 0,  // the return address, while an interpreted frame is made
    RDX = 1,  // the return address, while an exception is passed on
    RBX = 3,  // the method that is being entered
    R13 = 13, // the caller's stack pointer then, and later the current bytecode
    WORD = HOTSPOT_WORD,
    LONGEST_PROLOGUE = 128,
    LONGEST_EXIT = 64,
    LONGEST_ADAPTER = 4096,
    LARGEST_SAVE_AREA = 4096,
    BEFORE = 16, // how much code is looked at around an instruction
    AFTER = 48,
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    RET = 0xc3,
    JMP = 0xe9,
    ADD_RSP = 0xc4, // the last byte before the amount
    SUB_RSP = 0xec,
};

// ---- Compiled methods ----

// How much of a frame exists at an instruction.
struct extent {
    uint32_t size;    // with the return address; 0 if it is not known
    bool is_fp_saved; // just below the return address
};

static const struct extent frameless = {WORD, false}, linked = {2 * WORD, true};

// The length of the instruction at `code` if it moves the stack pointer by `amount`, or 0.
static size_t match_move(const uint8_t code[7], uint8_t direction, uint32_t amount)
{
    if (code[0] != 0x48 || code[2] != direction)
        return 0;
    if (code[1] == 0x83)
        return code[3] == amount ? 4 : 0;
    return code[1] == 0x81 && !memcmp(code + 3, &amount, sizeof amount) ? 7 : 0;
}

// A prologue is "push rbp; [mov rbp, rsp;] sub rsp, N", or "sub rsp, N; mov [rsp + N - 8], rbp".
static struct extent in_prologue(const struct hotspot_blob *blob, uint64_t pc,
                                 struct remote *memory)
{
    const struct extent whole = {blob->frame_size, true};
    uint8_t bytes[BEFORE + LONGEST_PROLOGUE + BEFORE], *code = bytes + BEFORE;
    remote_read(memory, blob->entry - BEFORE, bytes, sizeof bytes);
    ptrdiff_t offset = pc - blob->entry;
    for (ptrdiff_t i = 0; i < LONGEST_PROLOGUE; i++) {
        ptrdiff_t length = match_move(code + i, SUB_RSP, blob->frame_size - WORD);
        if (length)
            return offset <= i ? frameless : (struct extent){blob->frame_size, offset > i + length};
        ptrdiff_t push = code[i - 1] == PUSH_RBP ? i - 1 : i - 4;
        if (code[push] == PUSH_RBP && match_move(code + i, SUB_RSP, blob->frame_size - 2 * WORD))
            return offset <= push ? frameless : offset <= i ? linked : whole;
    }
    return pc < blob->frame_complete ? (struct extent){0} : whole;
}

// Whether only a safepoint poll lies between `code` and a return.
static bool leads_to_return(const uint8_t code[AFTER])
{
    static const struct {
        const char *start;
        uint8_t length;
    } polls[] = {
        {"\x49\x3b\xa7", 7}, {"\x49\x3b\x67", 4}, // cmp rsp, [r15 + N]
        {"\x0f\x87", 6},                          // ja
        {"\x4d\x8b\x97", 7}, {"\x4d\x8b\x57", 4}, // mov r10, [r15 + N]
        {"\x49\xba", 10},                         // mov r10, N
        {"\x41\x85\x02", 3}, {"\x85\x05", 6},     // test [r10], eax; test [rip + N], eax
    };
    size_t offset = 0;
    array_for_each (poll, polls)
        if (!memcmp(code + offset, poll->start, strlen(poll->start)))
            offset += poll->length;
    return offset < AFTER && code[offset] == RET;
}

// Whether "add rsp, N" for the whole frame ends at `end`.
static bool follows_release(const uint8_t *end, uint32_t frame_size)
{
    return match_move(end - 4, ADD_RSP, frame_size - 2 * WORD) == 4 ||
           match_move(end - 7, ADD_RSP, frame_size - 2 * WORD) == 7;
}

static size_t find_epilogue(const uint8_t *code, size_t size, uint32_t frame_size)
{
    for (size_t i = 0; i + 8 <= size; i++) {
        size_t length = match_move(code + i, ADD_RSP, frame_size - 2 * WORD);
        if (length && code[i + length] == POP_RBP)
            return i;
    }
    // The smallest frame has no such instruction, and nor does its method push.
    return frame_size > 2 * WORD ? size - MIN(size, 8) : 0;
}

static struct extent extent_at(const struct hotspot_step *step, const struct hotspot_blob *blob)
{
    struct remote *memory = step->jvm->memory;
    uint64_t pc = step->frame->pc;
    // Before the entry is the check of the receiver's class.
    if (pc < blob->frame_complete && pc <= blob->entry)
        return frameless;
    if (pc - blob->entry < LONGEST_PROLOGUE && pc < blob->stubs) {
        struct extent extent = in_prologue(blob, pc, memory);
        if (extent.size != blob->frame_size || !extent.is_fp_saved)
            return extent;
    }
    uint8_t bytes[BEFORE + AFTER], *code = bytes + BEFORE;
    remote_read(memory, pc - BEFORE, bytes, sizeof bytes);
    // Among the stubs after the body, "mov rbx, METHOD; jmp" is how it calls the interpreter. A
    // jump by itself passes on an exception.
    if (pc >= blob->stubs) {
        if (!memcmp(code, "\x48\xbb", 2) || (code[0] == JMP && !memcmp(code - 10, "\x48\xbb", 2)))
            return frameless;
        return (struct extent){code[0] == JMP ? blob->frame_size : 0, true};
    }
    if (code[0] == POP_RBP && follows_release(code, blob->frame_size))
        return linked;
    if (leads_to_return(code) ||
        (code[-1] == POP_RBP && follows_release(code - 1, blob->frame_size)))
        return frameless;
    return (struct extent){blob->frame_size + hotspot_step_count_pushed(step, blob), true};
}

static bool try_extent(const struct hotspot_step *step, struct extent extent)
{
    uint64_t sp = step->frame->sp + extent.size;
    if (extent.is_fp_saved || !extent.size)
        return hotspot_step_try_frame(step, extent.size);
    return hotspot_step_try(step, hotspot_step_word(step, sp - WORD), sp, step->frame->fp);
}

static bool leave_method(const struct hotspot_step *step, const struct hotspot_blob *blob)
{
    return try_extent(step, extent_at(step, blob));
}

static bool leave_frameless(const struct hotspot_step *step)
{
    return try_extent(step, frameless);
}

// A frame of two words is one only for the sake of alignment, and rbp has not changed.
static bool leave_thrower(const struct hotspot_step *step, uint32_t size)
{
    const struct unwind_frame *frame = step->frame;
    return size ? try_extent(step, (struct extent){size, size > 2 * WORD})
                : hotspot_step_try(step, hotspot_step_register(step, RDX), frame->sp, frame->fp);
}

// ---- The interpreter ----

// An entry links its frame with "push rax; push rbp; mov rbp, rsp; push r13". These count back
// from the last of those.
enum {
    AT_PUSH_RAX = 5,
    AT_PUSH_RBP = 4,
};

static uint32_t find_link(const struct hotspot_codelet *entry)
{
    static const uint8_t link[] = {0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55};
    const uint8_t *found = memmem(entry->code, entry->size, link, sizeof link);
    return found ? found - entry->code + AT_PUSH_RAX : 0;
}

// Every way out of a frame is: leave; pop RETURN; mov rsp, SP; and soon an indirect jump.
struct exit {
    uint32_t distance; // from its start; 0 if the instruction is in none
    uint8_t return_register, sp_register;
};

// From the number in an instruction.
static uint8_t dwarf_number(unsigned low_bits, bool is_extended)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return is_extended ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

// Whether one starts at `code`, and has not ended by the instruction `distance` bytes on.
static struct exit match_exit(struct cursor code, uint32_t distance)
{
    const uint8_t *start = code.next;
    if (cursor_number(&code, 1) != 0xc9)
        return (struct exit){0};
    uint8_t pop = cursor_number(&code, 1);
    bool is_extended = pop == 0x41;
    if (is_extended)
        pop = cursor_number(&code, 1);
    uint32_t move = cursor_number(&code, 3);
    if ((pop & 0xf8) != 0x58 || (move & 0xf8fffe) != 0xe08b48)
        return (struct exit){0};
    for (const uint8_t *byte = code.next; byte + 1 < start + distance; byte++)
        if (byte[0] == 0xff && (byte[1] & 0x38) == 0x20)
            return (struct exit){0};
    return (struct exit){distance, dwarf_number(pop, is_extended),
                         dwarf_number(move >> 16, move & 1)};
}

static struct exit find_exit(const struct hotspot_codelet *codelet, uint32_t offset)
{
    struct exit found = {0};
    for (uint32_t back = 1; back <= MIN(LONGEST_EXIT, offset) && !found.distance; back++)
        found = match_exit(
            cursor_over(codelet->code + offset - back, codelet->size - offset + back), back);
    return found;
}

static bool has_left(const struct hotspot_codelet *codelet, uint32_t offset)
{
    return find_exit(codelet, offset).distance;
}

// While arguments are moved, the return address is first on top of the stack and then in rax.
static bool try_rax_or_top(const struct hotspot_step *step)
{
    const struct unwind_frame *frame = step->frame;
    uint64_t sp = hotspot_step_register(step, R13);
    return hotspot_step_try(step, hotspot_step_register(step, RAX), sp, frame->fp) ||
           hotspot_step_try(step, hotspot_step_word(step, frame->sp), sp, frame->fp);
}

// Once such an entry has moved the stack pointer, or called a stub, the return address is still
// where it was pushed. Only an interpreted caller is taken, whose frame pointer is enough.
static bool leave_intrinsic(const struct hotspot_step *step)
{
    const struct unwind_frame *frame = step->frame;
    uint64_t r13 = hotspot_step_register(step, R13);
    const uint64_t slots[] = {r13 > frame->sp ? r13 - WORD : frame->sp, frame->sp + WORD};
    array_for_each (slot, slots) {
        uint64_t pc = hotspot_step_word(step, *slot);
        if (hotspot_is_called_from_interpreter(step->jvm, pc))
            return hotspot_step_try(step, pc, *slot + WORD, frame->fp);
    }
    return false;
}

static bool leave_interpreter(const struct hotspot_step *step,
                              struct hotspot_interpreter_state state)
{
    const struct unwind_frame *frame = step->frame;
    if (state.phase == HOTSPOT_LEAVING) {
        struct exit found = find_exit(state.codelet, state.offset);
        return hotspot_step_try(step,
                                found.distance == 1
                                    ? hotspot_step_word(step, frame->sp)
                                    : hotspot_step_register(step, found.return_register),
                                hotspot_step_register(step, found.sp_register), frame->fp);
    }
    if (state.phase == HOTSPOT_INTRINSIC)
        return try_rax_or_top(step) || leave_intrinsic(step);
    uint32_t ahead = state.codelet->link - state.offset;
    if (ahead >= AT_PUSH_RAX)
        return try_rax_or_top(step);
    bool is_fp_pushed = ahead < AT_PUSH_RBP;
    return hotspot_step_try(step, hotspot_step_word(step, frame->sp + (is_fp_pushed ? WORD : 0)),
                            hotspot_step_register(step, R13),
                            is_fp_pushed ? hotspot_step_word(step, frame->sp) : frame->fp);
}

// The half that leads to compiled code comes first. Its callers have frame pointers, so only the
// return address matters. The other half ends by noting the caller's stack pointer in r13.
static bool leave_adapter(const struct hotspot_step *step, uint64_t start)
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
            return try_rax_or_top(step);
    // Before that it may call the JVM to repair the call site, with its own stack pointer in r13.
    static const char keep[] = "\x4c\x8b\xec"; // mov r13, rsp
    uint64_t r13 = hotspot_step_register(step, R13), rax = hotspot_step_register(step, RAX);
    if (memmem(code, size, keep, strlen(keep)) && r13 - frame->sp < LARGEST_SAVE_AREA &&
        hotspot_step_try(step, hotspot_step_word(step, r13), r13 + WORD, frame->fp))
        return true;
    return size && hotspot_is_called_from_interpreter(step->jvm, rax)
               ? hotspot_step_try(step, rax, frame->sp, frame->fp)
               : leave_frameless(step);
}

// ZGC's colors end with whichever of bits 12 to 15 is set.
static uint64_t uncolor(uint64_t reference)
{
    if (reference >> 47)
        return reference >> (__builtin_ctzll((reference & 0xf000) | 0x8000) + 1);
    return reference >> 16 ? reference : 0;
}

const struct hotspot_processor hotspot_x86_64 = {
    .machine = EM_X86_64,
    .method_register = RBX,
    .bytecode_register = R13,
    .pool_cache_slot = -6,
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
