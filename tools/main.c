// flamewalk COMMAND: finds the subcommand and runs it.

#include <argp.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "base/error.h"
#include "commands.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"record", record_main, "profile a command or running processes"},
    {"top", top_main, "show the hottest functions, live"},
    {"report", report_main, "show the hottest functions, their callers, or the call tree"},
    {"flame", flame_main, "draw a flame graph"},
    {"export", export_main, "write a profile for pprof, speedscope and other tools"},
    {"annotate", annotate_main, "show the samples on each line or instruction of a function"},
    {"diff", diff_main, "show what changed between two profiles"},
    {"compare", compare_main, "frame pointers against DWARF: cost and correctness"},
    {"doctor", doctor_main, "what this user can sample here, and how to get more"},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: flamewalk COMMAND [OPTION...]\n"
          "A sampling profiler for native code, JITs and interpreters.\n\n",
          stream);
    array_for_each (command, commands)
        fprintf(stream, "  %-10s %s\n", command->name, command->purpose);
    fputs("\nTo start: flamewalk record -- ./program, then open flamewalk.html.\n"
          "Each command explains itself with --help.\n",
          stream);
}

// A full disk or a closed pipe may show only when buffered output is written.
static int flush_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write to standard output: %m");
    return status ? status : EXIT_FAILURE;
}

// Were a standard stream closed, one of our files would take its number and receive our messages.
// The placeholders fail when used, and close on exec, so a command finds its streams as we did.
static void occupy_closed_streams(void)
{
    int descriptor;
    do
        descriptor = open("/", O_PATH | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close_indirect(&descriptor);
}

// Samples and tables come and go by the megabyte. Giving that memory back each time, only to fault
// it in again, would be a fifth of the profiler's work. And in huge pages, the start of the heap
// costs a few faults, and its hash tables no misses in the TLB.
static void tune_heap(void)
{
#ifdef M_TOP_PAD // only glibc has these settings
    enum {
        HUGE_PART = 14 << 20,
        MOST_SPARE = 16 << 20,
    };
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE);
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_MMAP_THRESHOLD, MOST_SPARE);
    void *start = must_have(malloc(HUGE_PART));
    memory_advise(start, HUGE_PART, MADV_HUGEPAGE);
    free(start);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
#endif
}

static bool asks_for_help(const char *argument)
{
    return !strcmp(argument, "--help") || !strcmp(argument, "-h") || !strcmp(argument, "-?");
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (asks_for_help(argv[1]) || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return flush_output(EXIT_SUCCESS);
    }
    if (!strcmp(argv[1], "--version")) {
        puts("flamewalk " FLAMEWALK_VERSION);
        return flush_output(EXIT_SUCCESS);
    }

    tune_heap();
    if (argc == 3 && asks_for_help(argv[2]))
        argv[2] = "--help";
    argp_err_exit_status = EXIT_USAGE;
    array_for_each (command, commands) {
        if (!strcmp(argv[1], command->name)) {
            AUTO_FREE char *name = must_format("flamewalk %s", command->name);
            argv[1] = name;
            return flush_output(command->run(argc - 1, argv + 1));
        }
    }

    struct error error;
    error_set(&error, "there is no command '%s'", argv[1]);
    error_suggest(&error, "see flamewalk --help; to profile a program: flamewalk record -- %s",
                  argv[1]);
    error_print(&error);
    return EXIT_USAGE;
}
