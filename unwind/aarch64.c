// The table for aarch64, and the few sequences that are recognised by their instructions.
#include "aarch64_decode.h"

enum {
    EXIT = 93,
    EXIT_GROUP = 94,
    SIGNAL_RETURN = 139
};

#define SVC 0xd4000001

// mov x8, #number, or the same with w8
static bool selects_system_call(uint32_t word, uint32_t number)
{
    return (word & INT32_MAX) == (0x52800000 | number << 5 | X8);
}

static bool is_bl(uint32_t word)
{
    return word >> 26 == 0x25;
}

static enum unwind_call call_before(const uint8_t code[UNWIND_CALL_SIZE], int64_t *displacement)
{
    struct unwind_instruction last;
    if (!unwind_aarch64_decode(code + UNWIND_CALL_SIZE - INSTRUCTION_SIZE, INSTRUCTION_SIZE, 0,
                               &last) ||
        last.flow != UNWIND_FLOW_CALL)
        return UNWIND_CALL_NONE;
    *displacement = last.target.offset - INSTRUCTION_SIZE;
    return last.target.base == UNWIND_NO_REGISTER ? UNWIND_CALL_DIRECT : UNWIND_CALL_INDIRECT;
}

static bool returns_from_signal(const uint8_t *code, size_t size)
{
    return selects_system_call(instruction_at(code, size, 0), SIGNAL_RETURN) &&
           instruction_at(code, size, 1) == SVC;
}

// [nop or bti;] mov x0, x19; cbnz x0, setcontext; b exit
static bool ends_context(const uint8_t *code, size_t size)
{
    size_t first = (instruction_at(code, size, 0) & 0xfffff01f) == NOP;
    return instruction_at(code, size, first) == 0xaa1303e0 &&
           (instruction_at(code, size, first + 1) & 0xff00001f) == 0xb5000000 &&
           instruction_at(code, size, first + 2) >> 26 == 0x05;
}

// A result is in the register of the first argument already.
static bool passes_result_on(const uint8_t *code, size_t size)
{
    return is_bl(instruction_at(code, size, 0));
}

static bool ends_thread(const uint8_t *code, size_t size)
{
    enum {
        REACH = 6
    };
    for (size_t i = 0; i < size / INSTRUCTION_SIZE; i++)
        if (selects_system_call(instruction_at(code, size, i), EXIT))
            for (size_t later = i + 1; later <= i + REACH; later++)
                if (instruction_at(code, size, later) == SVC)
                    return true;
    return false;
}

// A goroutine starts with a return into `goexit`: mov x0, x0; bl.
static bool ends_go_stack(const uint8_t code[UNWIND_GO_BEFORE + UNWIND_GO_AFTER])
{
    const size_t size = UNWIND_GO_BEFORE + UNWIND_GO_AFTER,
                 next = UNWIND_GO_BEFORE / INSTRUCTION_SIZE;
    return instruction_at(code, size, next - 1) == 0xaa0003e0 &&
           is_bl(instruction_at(code, size, next));
}

#define KEPT(number) [number] = {UNWIND_VALUE, number, 0}

static const struct unwind_rule entry_rule = {
    .cfa = {UNWIND_VALUE, SP, 0},
    .return_address = {UNWIND_VALUE, X30, 0},
    .registers = {KEPT(19), KEPT(20), KEPT(21), KEPT(22), KEPT(23), KEPT(24), KEPT(25), KEPT(26),
                  KEPT(27), KEPT(28), KEPT(X29), [SP] = {UNWIND_VALUE, UNWIND_CFA, 0}},
};

// clang puts the frame record above a function's locals, and GCC below them.
static const struct unwind_rule frame_pointer_rule = {
    .is_sp_lower_bound = true,
    .cfa = {UNWIND_VALUE, X29, 16},
    .return_address = {UNWIND_SAVED, UNWIND_CFA, -8},
    .registers = {[X29] = {UNWIND_SAVED, UNWIND_CFA, -16}, [SP] = {UNWIND_VALUE, UNWIND_CFA, 0}},
};

// The kernel's `siginfo` and `ucontext` are at the stack pointer, with x0 to x30, sp and pc from
// byte 312 on.
#define CONTEXT(index)                      \
    {                                       \
        UNWIND_SAVED, SP, 312 + 8 * (index) \
    }
#define FOUR_FROM(index) \
    CONTEXT(index), CONTEXT((index) + 1), CONTEXT((index) + 2), CONTEXT((index) + 3)

static const struct unwind_rule signal_rule = {
    .is_signal_frame = true,
    .cfa = CONTEXT(SP),
    .return_address = CONTEXT(32),
    .registers = {FOUR_FROM(0), FOUR_FROM(4), FOUR_FROM(8), FOUR_FROM(12), FOUR_FROM(16),
                  FOUR_FROM(20), FOUR_FROM(24), FOUR_FROM(28)},
};

const struct unwind_arch unwind_aarch64 = {
    .machine = EM_AARCH64,
    .register_count = 32,
    .sp = SP,
    .fp = X29,
    .pc = 32,
    .link = X30,
    .preserved = 0x7ff << 19, // x19 to x29
    .stack_alignment = 16,
    .has_records_by_sp = true,
    .entry_rule = &entry_rule,
    .frame_pointer_rule = &frame_pointer_rule,
    .signal_rule = &signal_rule,
    .decode = unwind_aarch64_decode,
    .noreturn_system_calls = {SIGNAL_RETURN, EXIT, EXIT_GROUP},
    .call_before = call_before,
    .returns_from_signal = returns_from_signal,
    .signal_return_steps = {INSTRUCTION_SIZE, 2 * INSTRUCTION_SIZE},
    .ends_context = ends_context,
    .passes_result_on = passes_result_on,
    .ends_thread = ends_thread,
    .ends_go_stack = ends_go_stack,
};
