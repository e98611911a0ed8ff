// The tables for x86-64 and i386, and the few instructions that are recognised by their bytes.
#include "x86_decode.h"

#include <string.h>

#define STARTS_WITH(code, size, bytes) \
    ((size) >= sizeof(bytes) - 1 && memcmp(code, bytes, sizeof(bytes) - 1) == 0)

// The length of `ff /2` with the operand that `code` describes, or 0 for another instruction.
static size_t indirect_call_length(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != 0xff || operation != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = base == 4;
    if (has_index && size > 2)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return 2 + has_index + displacement;
}

static enum unwind_call call_before(const uint8_t code[UNWIND_CALL_SIZE], int64_t *displacement)
{
    const uint8_t *end = code + UNWIND_CALL_SIZE;
    int32_t relative;
    memcpy(&relative, end - 4, sizeof relative);
    *displacement = relative;

    // The bytes can read both ways. Most direct calls are near, which makes that reading likelier.
    bool may_be_direct = end[-5] == 0xe8;
    if (may_be_direct && (end[-1] == 0 || end[-1] == 0xff))
        return UNWIND_CALL_DIRECT;
    for (size_t length = 2; length <= 7; length++)
        if (indirect_call_length(end - length, length) == length)
            return UNWIND_CALL_INDIRECT;
    return may_be_direct ? UNWIND_CALL_DIRECT : UNWIND_CALL_NONE;
}

// Looks for `mov $number, REGISTER` shortly before the two bytes of `trap`.
static bool has_system_call(const uint8_t *code, size_t size, uint32_t number, const char *trap)
{
    enum {
        MOVE_SIZE = 5,
        REACH = 24
    };
    for (size_t i = 0; i + MOVE_SIZE < size; i++) {
        if ((code[i] & 0xf8) != 0xb8 || memcmp(code + i + 1, &number, sizeof number) != 0)
            continue;
        size_t left = size - i - MOVE_SIZE;
        if (memmem(code + i + MOVE_SIZE, left < REACH ? left : REACH, trap, 2))
            return true;
    }
    return false;
}

// ---- x86-64 ----

static bool returns_from_signal_64(const uint8_t *code, size_t size)
{
    return STARTS_WITH(code, size, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") || // mov $15, %rax; syscall
           STARTS_WITH(code, size, "\xb8\x0f\0\0\0\x0f\x05");           // mov $15, %eax; syscall
}

static bool ends_context_64(const uint8_t *code, size_t size)
{
    // glibc has `mov %rbx, %rsp; mov (%rsp), %rdi`, and Boost `jmp *%rbp; jmp *%rbx`.
    return STARTS_WITH(code, size, "\x48\x89\xdc\x48\x8b\x3c\x24") ||
           STARTS_WITH(code, size, "\xff\xe5\xff\xe3");
}

static bool passes_result_on_64(const uint8_t *code, size_t size)
{
    return STARTS_WITH(code, size, "\x89\xc7\xe8") ||   // mov %eax, %edi; call
           STARTS_WITH(code, size, "\x48\x89\xc7\xe8"); // mov %rax, %rdi; call
}

enum {
    SIGNAL_RETURN_64 = 15,
    EXIT_64 = 60,
    EXIT_GROUP_64 = 231
};

// A LuaJIT trace starts with `add $-SIZE, %rsp`, if it spills, and `movl $NUMBER, -OFFSET(%r14)`.
static int32_t trace_spill_size_64(const struct unwind_target *target, uint64_t pc)
{
    enum {
        PAGE = 4096,
        LONG_ADD = 7,
        MARK = 11
    };
    uint8_t code[2 * PAGE + MARK];
    uint64_t start = pc / PAGE * PAGE - PAGE;
    size_t size = target->read_code(target->context, start, code, pc - start + MARK);
    if (size == 0) {
        start += PAGE;
        size = target->read_code(target->context, start, code, pc - start + MARK);
    }
    for (; size >= LONG_ADD + MARK; size--) {
        const uint8_t *mark = code + size - MARK;
        if (!STARTS_WITH(mark, MARK, "\x41\xc7\x86") || !STARTS_WITH(mark + 5, 2, "\xff\xff") ||
            !STARTS_WITH(mark + 9, 2, "\0\0"))
            continue;
        int32_t added;
        memcpy(&added, mark - 4, sizeof added);
        if (STARTS_WITH(mark - 4, 3, "\x48\x83\xc4"))
            added >>= 24;
        else if (!STARTS_WITH(mark - LONG_ADD, 3, "\x48\x81\xc4"))
            added = 0;
        return added < 0 && added > INT32_MIN ? -added : 0;
    }
    return 0;
}

static bool ends_go_stack_64(const uint8_t code[UNWIND_GO_BEFORE + UNWIND_GO_AFTER])
{
    // A goroutine starts with a return into `goexit`: nop; call; nop. A thread starts in `mstart`,
    // which is alone in returning straight after a call, with no frame to take down.
    const uint8_t *after = code + UNWIND_GO_BEFORE;
    if ((after[-1] == 0x90 && after[0] == 0xe8 && after[5] == 0x90) || after[0] == 0xc3)
        return true;

    // The runtime moves to the scheduler's stack by storing the current goroutine through %fs.
    for (const uint8_t *each = code; each + 3 <= after; each++)
        if (each[0] == 0x64 && (each[1] & 0xfa) == 0x48 && each[2] == 0x89)
            return true;
    return false;
}

static bool ends_thread_64(const uint8_t *code, size_t size)
{
    return has_system_call(code, size, EXIT_64, "\x0f\x05") ||
           memmem(code, size, "\xb0\x3c\x0f\x05", 4); // mov $60, %al; syscall
}

#define KEPT(name) [name] = {UNWIND_VALUE, name, 0}

static const struct unwind_rule entry_rule = {
    .cfa = {UNWIND_VALUE, RSP, 8},
    .return_address = {UNWIND_SAVED, UNWIND_CFA, -8},
    .registers = {[RSP] = {UNWIND_VALUE, UNWIND_CFA, 0},
                  KEPT(RBX),
                  KEPT(RBP),
                  KEPT(R12),
                  KEPT(R13),
                  KEPT(R14),
                  KEPT(R15)},
};

static const struct unwind_rule frame_pointer_rule = {
    .cfa = {UNWIND_VALUE, RBP, 16},
    .return_address = {UNWIND_SAVED, UNWIND_CFA, -8},
    .registers = {[RSP] = {UNWIND_VALUE, UNWIND_CFA, 0}, [RBP] = {UNWIND_SAVED, UNWIND_CFA, -16}},
};

// The kernel's `struct ucontext` is at the stack pointer, with the registers from byte 40 on.
#define CONTEXT(index)                      \
    {                                       \
        UNWIND_SAVED, RSP, 40 + 8 * (index) \
    }

static const struct unwind_rule signal_rule = {
    .is_signal_frame = true,
    .cfa = CONTEXT(15),
    .return_address = CONTEXT(16),
    .registers = {[R8] = CONTEXT(0),
                  [R9] = CONTEXT(1),
                  [R10] = CONTEXT(2),
                  [R11] = CONTEXT(3),
                  [R12] = CONTEXT(4),
                  [R13] = CONTEXT(5),
                  [R14] = CONTEXT(6),
                  [R15] = CONTEXT(7),
                  [RDI] = CONTEXT(8),
                  [RSI] = CONTEXT(9),
                  [RBP] = CONTEXT(10),
                  [RBX] = CONTEXT(11),
                  [RDX] = CONTEXT(12),
                  [RAX] = CONTEXT(13),
                  [RCX] = CONTEXT(14),
                  [RSP] = CONTEXT(15)},
};

const struct unwind_arch unwind_x86_64 = {
    .machine = EM_X86_64,
    .register_count = 16,
    .sp = RSP,
    .fp = RBP,
    .pc = RIP,
    .link = UNWIND_NO_REGISTER,
    .preserved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .stack_alignment = 16,
    .entry_rule = &entry_rule,
    .frame_pointer_rule = &frame_pointer_rule,
    .signal_rule = &signal_rule,
    .decode = unwind_x86_decode,
    .noreturn_system_calls = {SIGNAL_RETURN_64, EXIT_64, EXIT_GROUP_64},
    .call_before = call_before,
    .returns_from_signal = returns_from_signal_64,
    .ends_context = ends_context_64,
    .passes_result_on = passes_result_on_64,
    .ends_thread = ends_thread_64,
    .trace_frame_size = 16,
    .trace_spill_size = trace_spill_size_64,
    .ends_go_stack = ends_go_stack_64,
};

// ---- i386 ----

static bool passes_result_on_32(const uint8_t *code, size_t size)
{
    while (STARTS_WITH(code, size, "\x83\xc4\x10") || // add $16, %esp
           STARTS_WITH(code, size, "\x83\xec\x0c")) { // sub $12, %esp
        code += 3;
        size -= 3;
    }
    return STARTS_WITH(code, size, "\x50\xe8") ||       // push %eax; call
           STARTS_WITH(code, size, "\x89\x04\x24\xe8"); // mov %eax, (%esp); call
}

static bool ends_thread_32(const uint8_t *code, size_t size)
{
    // `int $0x80`, or `call *%gs:16` into the vDSO.
    return has_system_call(code, size, 1, "\xcd\x80") || has_system_call(code, size, 1, "\x65\xff");
}

const struct unwind_arch unwind_i386 = {
    .machine = EM_386,
    .has_only_chains = true,
    .register_count = 8,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .link = UNWIND_NO_REGISTER,
    .call_before = call_before,
    .passes_result_on = passes_result_on_32,
    .ends_thread = ends_thread_32,
};
