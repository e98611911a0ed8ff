#include "sample/counter.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/buffer.h"

#define SOFTWARE(what) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##what
#define HARDWARE(what) .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##what

const struct counter counters[] = {
    {"cpu-clock", SOFTWARE(CPU_CLOCK), .is_clock = true},
    {"task-clock", SOFTWARE(TASK_CLOCK), .is_clock = true},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), .needs_kernel = true},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), .needs_kernel = true},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {0},
};

const struct counter *counter_find(const char *name, struct error *error)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    for (const struct counter *counter = counters; counter->name; counter++) {
        if (!name || !strcmp(name, counter->name) ||
            (counter->alias && !strcmp(name, counter->alias)))
            return counter;
        buffer_append_format(&known, " %s", counter->name);
    }
    error_set(error, "there is no event '%s'", name);
    error_suggest(error, "use one of:%s", buffer_text(&known));
    return NULL;
}
