#include "stepping.h"

#include <signal.h>
#include <string.h>

enum {
    MAX_DEPTH = 64
};

// The signal handler has no other way to its arguments.
static struct {
    struct unwinder *unwinder;
    enum unwind_mode mode;
    uint64_t code_epoch;
    const void *stack_end;

    uint64_t callers[MAX_DEPTH];
    size_t depth;
    bool has_called;
    struct stepping outcome;
} run;

static bool is_call(const uint8_t *code)
{
    while (*code == 0x66 || *code == 0x67 || *code == 0xf2 || (*code & 0xf0) == 0x40)
        code++;
    return code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
}

static void check(const struct unwind_sample *sample)
{
    struct unwind_frame frames[MAX_DEPTH + 1];
    struct unwind_result result =
        unwind_walk(run.unwinder, run.mode, sample, frames, run.depth + 1);
    bool is_wrong = false, is_short = result.depth <= run.depth;
    for (size_t i = 1; i < result.depth; i++)
        is_wrong |= frames[i].pc != run.callers[run.depth - i];

    run.outcome.steps++;
    run.outcome.wrong += is_wrong;
    run.outcome.cut_short += is_short && !is_wrong;
    if ((is_wrong || is_short) && !run.outcome.first_miss)
        run.outcome.first_miss = sample->pc;
}

static void on_step(int signal __attribute__((unused)), siginfo_t *details __attribute__((unused)),
                    void *context)
{
    struct unwind_sample sample = own_process_sample(context, run.stack_end);
    sample.code_epoch = run.code_epoch;
    if (!run.callers[0]) // the first step is in `stepping_call`, whose frame is set up
        run.callers[0] = ((const uint64_t *)sample.stack)[1];
    else if (run.has_called)
        memcpy(&run.callers[run.depth++], sample.stack, sizeof *run.callers);
    else if (run.depth > 1 && sample.pc == run.callers[run.depth - 1])
        run.depth--;
    run.has_called = is_call((const uint8_t *)sample.pc);
    if (run.depth > 1)
        check(&sample);
}

// Sets the trap flag around a call. Its CFA is in the frame pointer, so the walk gets through only
// if that was recovered too.
__attribute__((visibility("hidden"))) void stepping_call(uint64_t argument, const void *function);
__asm__(".pushsection .text\n"
        "stepping_call: .cfi_startproc\n"
        "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "  mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
        "  pushf; orl $0x100, (%rsp); popf; nop\n"
        "  call *%rsi\n"
        "  pushf; andl $~0x100, (%rsp); popf\n"
        "  pop %rbp; .cfi_def_cfa rsp, 8\n"
        "  ret; .cfi_endproc\n"
        ".popsection");

struct stepping step_through(struct unwinder *unwinder, enum unwind_mode mode, uint64_t code_epoch,
                             const void *function, uint64_t argument)
{
    // On a stack of its own, the handler leaves alone what the code keeps below its stack pointer.
    static char handler_stack[1 << 18];
    stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, old_stack;
    sigaltstack(&stack, &old_stack);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);

    memset(&run, 0, sizeof run);
    run.unwinder = unwinder;
    run.mode = mode;
    run.code_epoch = code_epoch;
    run.stack_end = __builtin_frame_address(0);
    run.depth = 1;
    stepping_call(argument, function);
    sigaltstack(&old_stack, NULL);
    return run.outcome;
}
