// The table for riscv64, and the few sequences that are recognised by their instructions.
#include "decoding.h"
#include "riscv64_decode.h"

enum {
    EXIT = 93,
    EXIT_GROUP = 94,
    SIGNAL_RETURN = 139
};

// li a7, NUMBER, which is too large for the compressed form
#define SELECT_SYSTEM_CALL(number) ((number) << 20 | A7 << 7 | NOP)

#define AUIPC_RA 0x097
#define JALR_RA_RA 0x80e7

// The instruction that starts at that byte, or 0.
static uint32_t instruction_at(const uint8_t *code, size_t size, size_t offset)
{
    return offset < size ? first_instruction(code + offset, size - offset) : 0;
}

// auipc ra, HIGH; jalr LOW(ra): a direct call that is too far for `jal`.
static bool is_far_call(const uint8_t *code, size_t size)
{
    return matches(instruction_at(code, size, 0), 0xfff, AUIPC_RA) &&
           matches(instruction_at(code, size, 4), 0xfffff, JALR_RA_RA);
}

static enum unwind_call call_before(const uint8_t code[UNWIND_CALL_SIZE], int64_t *displacement)
{
    _Static_assert(UNWIND_CALL_SIZE == 8, "as long as a far call");
    if (is_far_call(code, UNWIND_CALL_SIZE)) {
        *displacement = signed_field(instruction_at(code, UNWIND_CALL_SIZE, 0), 12, 20) * 4096 +
                        signed_field(instruction_at(code, UNWIND_CALL_SIZE, 4), 20, 12) - 8;
        return UNWIND_CALL_DIRECT;
    }
    for (uint8_t size = 4; size; size -= 2) {
        struct unwind_instruction last;
        if (unwind_riscv64_decode(code + UNWIND_CALL_SIZE - size, size, 0, &last) &&
            last.size == size && last.flow == UNWIND_FLOW_CALL) {
            *displacement = last.target.offset - size;
            return last.target.base == UNWIND_NO_REGISTER ? UNWIND_CALL_DIRECT
                                                          : UNWIND_CALL_INDIRECT;
        }
    }
    return UNWIND_CALL_NONE;
}

// [lpad;] li a7, 139; ecall
static bool returns_from_signal(const uint8_t *code, size_t size)
{
    size_t first = matches(instruction_at(code, size, 0), 0xfff, 0x017) ? 4 : 0;
    return instruction_at(code, size, first) == SELECT_SYSTEM_CALL(SIGNAL_RETURN) &&
           instruction_at(code, size, first + 4) == ECALL;
}

// mv a0, s2; beqz s2, past the call of setcontext
static bool ends_context(const uint8_t *code, size_t size)
{
    return instruction_at(code, size, 0) == 0x854a && instruction_at(code, size, 2) == 0x00090463;
}

// A result is in the register of the first argument already.
static bool passes_result_on(const uint8_t *code, size_t size)
{
    const uint32_t jal_ra = 0x0ef;
    return matches(instruction_at(code, size, 0), 0xfff, jal_ra) || is_far_call(code, size);
}

static bool ends_thread(const uint8_t *code, size_t size)
{
    enum {
        REACH = 24
    };
    for (size_t i = 0; i < size; i += 2)
        if (instruction_at(code, size, i) == SELECT_SYSTEM_CALL(EXIT))
            for (size_t later = i + 4; later <= i + REACH; later += 2)
                if (instruction_at(code, size, later) == ECALL)
                    return true;
    return false;
}

#define KEPT(number) [number] = {UNWIND_VALUE, number, 0}

static const struct unwind_rule entry_rule = {
    .cfa = {UNWIND_VALUE, SP, 0},
    .return_address = {UNWIND_VALUE, RA, 0},
    .registers = {[SP] = {UNWIND_VALUE, UNWIND_CFA, 0},
                  KEPT(S0),
                  KEPT(S1),
                  KEPT(18),
                  KEPT(19),
                  KEPT(20),
                  KEPT(21),
                  KEPT(22),
                  KEPT(23),
                  KEPT(24),
                  KEPT(25),
                  KEPT(26),
                  KEPT(27)},
};

// The frame pointer is the caller's stack pointer, and the record lies below it.
static const struct unwind_rule frame_pointer_rule = {
    .cfa = {UNWIND_VALUE, S0, 0},
    .return_address = {UNWIND_SAVED, UNWIND_CFA, -8},
    .registers = {[SP] = {UNWIND_VALUE, UNWIND_CFA, 0}, [S0] = {UNWIND_SAVED, UNWIND_CFA, -16}},
};

// The kernel's `siginfo` and `ucontext` are at the stack pointer, with pc and x1 to x31 from byte
// 304 on.
#define CONTEXT(index)                      \
    {                                       \
        UNWIND_SAVED, SP, 304 + 8 * (index) \
    }
#define FOUR_FROM(index) \
    CONTEXT(index), CONTEXT((index) + 1), CONTEXT((index) + 2), CONTEXT((index) + 3)

static const struct unwind_rule signal_rule = {
    .is_signal_frame = true,
    .cfa = CONTEXT(SP),
    .return_address = CONTEXT(0),
    .registers = {[1] = CONTEXT(1),
                  CONTEXT(2),
                  CONTEXT(3),
                  FOUR_FROM(4),
                  FOUR_FROM(8),
                  FOUR_FROM(12),
                  FOUR_FROM(16),
                  FOUR_FROM(20),
                  FOUR_FROM(24),
                  FOUR_FROM(28)},
};

const struct unwind_arch unwind_riscv64 = {
    .machine = EM_RISCV,
    .register_count = 32,
    .sp = SP,
    .fp = S0,
    .pc = 32,
    .link = RA,
    .preserved = 1 << S0 | 1 << S1 | 0x3ff << 18, // and s2 to s11
    .stack_alignment = 16,
    .record_offset = -16,
    .chain_has_link = true,
    .go_omits_records = true,
    .entry_rule = &entry_rule,
    .frame_pointer_rule = &frame_pointer_rule,
    .signal_rule = &signal_rule,
    .decode = unwind_riscv64_decode,
    .noreturn_system_calls = {SIGNAL_RETURN, EXIT, EXIT_GROUP},
    .call_before = call_before,
    .returns_from_signal = returns_from_signal,
    .signal_return_steps = {4, 8},
    .ends_context = ends_context,
    .passes_result_on = passes_result_on,
    .ends_thread = ends_thread,
};
