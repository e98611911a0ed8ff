// flamewalk doctor: tries each thing that a recording may need, and says how to get what is
// missing.

#include <argp.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "process/target_memory.h"
#include "sample/launch.h"
#include "sample/sampler.h"
#include "symbol/symbols.h"
#include "view/terminal/terminal.h"

enum {
    INDENT = 7,
};

// `problem` is shown only if it does not work.
static bool report(const char *ability, bool works, const struct error *problem)
{
    struct terminal terminal = terminal_of(stdout);
    printf("  %s%-3s%s  %s\n", terminal_style(&terminal, works ? TERMINAL_GREEN : TERMINAL_YELLOW),
           works ? "yes" : "no", terminal_style(&terminal, TERMINAL_PLAIN), ability);
    if (works)
        return true;
    terminal_write_wrapped(&terminal, problem->message, INDENT);
    AUTO_FREE char *fix = must_format("fix: %s", problem->fix);
    terminal_write_wrapped(&terminal, fix, INDENT);
    return false;
}

// Sets up sampling as `record` would, without a target.
static bool try_sampling(const char *event, struct sampler_setup *setup, struct error *error)
{
    struct sampler_options options = {
        .counter = counter_find(event, error),
        .wants_stack = true,
        .wants_user_chain = true,
    };
    struct sampler *sampler = sampler_create(&options, error);
    if (sampler)
        *setup = *sampler_setup(sampler);
    sampler_destroy(sampler);
    return sampler;
}

static void check_setup(const struct sampler_setup *setup)
{
    AUTO_FREE char *stacks = must_format(
        "Whole stack copies (%s, through %s of buffer on each of %zu CPUs)",
        text_size(setup->stack_size).text, text_size(setup->ring_size).text, setup->cpu_count);
    AUTO_FREE char *raise = must_format("raise the hard limit on locked memory (ulimit -Hl) to %s, "
                                        "or sudo sysctl kernel.perf_event_mlock_kb=4100",
                                        text_size(setup->cpu_count * (UINT64_C(4) << 20)).text);
    struct error problem;
    error_set(&problem, "this user may lock too little memory, so deep stacks can be truncated");
    error_suggest(&problem, "%s", raise);
    report(stacks, !setup->is_stack_reduced, &problem);

    report("Every lost sample is counted", setup->has_lost_total,
           &(struct error){"this kernel does not tell of losses at the very end of a run",
                           "use Linux 6.0 or later"});
}

static void check_kernel(void)
{
    struct error problem;
    report("Kernel frames, and stacks of preempted threads for --wall",
           try_sampling("context-switches", &(struct sampler_setup){0}, &problem), &problem);

    struct kernel_symbols *symbols = kernel_symbols_create();
    kernel_symbols_find(symbols, 0, &(struct symbol){0});
    report(
        "Kernel names", !kernel_symbols_are_hidden(symbols),
        &(struct error){"/proc/kallsyms hides its addresses from this user",
                        "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1, or run "
                        "with CAP_SYSLOG and kernel.kptr_restrict below 2"});
    kernel_symbols_destroy(symbols);
}

// Yama lets a process read its descendants, so the test is whether a child can read its parent.
static bool can_read_other_processes(void)
{
    static const char byte = 1;
    pid_t child = fork();
    if (child == 0)
        _exit(!target_memory_read(&(struct target_memory){.tid = getppid()}, (uintptr_t)&byte,
                                  &(char){0}, 1));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void check_memory(void)
{
    struct error problem;
    long scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (scope)
        error_set(&problem, "kernel.yama.ptrace_scope is %ld", scope);
    else
        error_set(&problem, "a security module forbids reading /proc/PID/mem");
    error_suggest(&problem, "sudo sysctl kernel.yama.ptrace_scope=0, or run with CAP_SYS_PTRACE "
                            "(--cap-add SYS_PTRACE for a container)");
    report("Read the memory of processes attached to with -p", can_read_other_processes(),
           &problem);
}

int doctor_main(int argc, char **argv)
{
    static const struct argp argp = {
        .doc = "Test what this user can sample on this machine, and say how to get more. The "
               "status is 1 if nothing can be sampled.\v"
               "Examples:\n"
               "  flamewalk doctor\n"
               "  sudo -u www-data flamewalk doctor",
    };
    argp_parse(&argp, argc, argv, 0, NULL, NULL);
    sigset_t none;
    sigemptyset(&none);
    inheritance_init(&(struct inheritance){0}, &none); // raises the limits, as `record` does

    struct utsname system;
    uname(&system);
    printf("flamewalk %s on Linux %s (%s), as user %u\n", FLAMEWALK_VERSION, system.release,
           system.machine, geteuid());
    struct error problem;
    struct sampler_setup setup = {0};
    if (!report("Sample your own programs", try_sampling(NULL, &setup, &problem), &problem))
        return EXIT_FAILURE;
    check_setup(&setup);
    check_memory();
    check_kernel();
    report("Sample cgroups and the whole machine", sampler_may_sample_machine(&problem), &problem);
    report("Hardware counters, such as -e cycles", try_sampling("cycles", &setup, &problem),
           &problem);
    return EXIT_SUCCESS;
}
