#include "sample/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/file.h"
#include "base/thread.h"
#include "process/cgroup.h"
#include "sample/decode.h"
#include "sample/machine.h"
#include "sample/period.h"
#include "sample/pmu.h"
#include "sample/refusal.h"

#define MANY_CPUS 32
#define REST_FOR_EACH_CPU (50 * MICROSECOND)

enum {
    // A ring is made to hold this many milliseconds of a busy CPU's samples. If the user may not
    // lock that much, stacks shrink until it holds the second figure, which is as long as the
    // reader has been seen to wait for a CPU on a loaded machine.
    WANTED_MILLISECONDS = 60,
    NEEDED_MILLISECONDS = 30,
    FEWEST_SAMPLES = 7, // that it must hold at any rate

    MAX_PRECISE_IP = 3,

    SAMPLE_OVERHEAD = 512, // bytes besides the stack, typically
    MIN_STACK_SIZE = 1024,
    MIN_RING_SIZE = 16 << 10,
    MIN_WANTED_RING_SIZE = 512 << 10, // for bursts of mapping records
    MAX_RING_SIZE = 32 << 20,
    MAX_TOTAL_SIZE = 256 << 20,

    // At a low rate, a small ring would wake the reader before its tick does. With many CPUs that
    // is a small share of the machine, and not worth more memory.
    LOW_RATE_RING_SIZE = 2 << 20,
    LOW_RATE_TOTAL_SIZE = 16 << 20,
};

// What is copied even if only the kernel's chain is wanted.
static uint32_t least_stack_size(const struct sampler_options *options)
{
    return options->wants_user_chain ? sample_machine.chain_stack_size : 0;
}

static struct perf_event_attr sampling_attributes(const struct sampler_options *options,
                                                  const struct sampler_setup *setup)
{
    const struct counter *counter = options->counter;
    struct perf_event_attr attributes = {
        .type = counter->type,
        .config = counter->config,
        .sample_type = DECODE_COMMON_FIELDS | PERF_SAMPLE_CALLCHAIN,
        .sample_max_stack =
            MIN(file_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH),
                SAMPLER_MAX_CHAIN),
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .sample_id_all = true,
        .disabled = true,
        .inherit = true,
        .exclude_hv = true,
        .exclude_callchain_user = !options->wants_user_chain,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .context_switch = options->is_wall_clock,
    };
    if (counter->is_clock) {
        attributes.sample_period = setup->period;
        attributes.exclude_idle = true;
    } else {
        attributes.freq = true;
        attributes.sample_freq = setup->frequency;
        attributes.sample_type |= PERF_SAMPLE_PERIOD;
    }
    if (options->wants_stack || least_stack_size(options))
        attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    if (options->wants_stack ||
        (options->wants_user_chain && sample_machine.chain_needs_registers)) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER;
        attributes.sample_regs_user = sample_machine.register_mask;
    }
    return attributes;
}

static struct perf_event_attr switch_stack_attributes(const struct perf_event_attr *samples)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
        .sample_period = 1,
        .sample_type = samples->sample_type & ~PERF_SAMPLE_PERIOD,
        .sample_max_stack = samples->sample_max_stack,
        .sample_regs_user = samples->sample_regs_user,
        .sample_stack_user = samples->sample_stack_user,
        .sample_id_all = true,
        .disabled = true,
        .inherit = true,
        .exclude_hv = true,
        .exclude_callchain_user = samples->exclude_callchain_user,
    };
}

// Tries the attributes on our own thread.
static bool is_accepted(struct perf_event_attr attributes, int cpu)
{
    int descriptor = ring_open_event(&attributes, 0, cpu, 0);
    return descriptor >= 0 && close(descriptor) == 0;
}

// Some PMUs count only with guests left out, and others cannot leave them out.
static bool is_counter_accepted(struct perf_event_attr attributes, int cpu)
{
    struct perf_event_attr host_only = attributes;
    host_only.exclude_guest = true;
    return (attributes.type == PERF_TYPE_HARDWARE && is_accepted(host_only, cpu)) ||
           is_accepted(attributes, cpu);
}

struct perf_event_attr plan_sampling_attributes(const struct plan *plan, size_t ring)
{
    struct perf_event_attr attributes = plan->samples.attributes;
    if (ring < plan->variants.count) {
        attributes.config = plan->variants.items[ring].config;
        attributes.precise_ip = plan->variants.items[ring].precise_ip;
        attributes.exclude_guest = plan->variants.items[ring].exclude_guest;
    }
    return attributes;
}

// For the next ring: the least skid that its core allows, with guests left out if possible.
static void add_variant(struct plan *plan, const struct counter *counter, int cpu)
{
    size_t ring = plan->variants.count;
    uint64_t config = counter->config | pmu_config_for(PMU_DIRECTORY, cpu);
    vector_resize(&plan->variants, ring + 1);
    for (int precision = MAX_PRECISE_IP; precision >= 0; precision--) {
        for (int exclude_guest = 1; exclude_guest >= 0; exclude_guest--) {
            plan->variants.items[ring] = (struct counter_variant){config, precision, exclude_guest};
            if (is_accepted(plan_sampling_attributes(plan, ring), cpu))
                return;
        }
    }
}

// Starts from what any user of Linux 5.4 gets, and keeps each addition that is accepted.
static bool probe_features(struct plan *plan, const struct sampler_options *options, int cpu,
                           struct error *error)
{
    struct perf_event_attr *attributes = &plan->samples.attributes;
    *attributes = sampling_attributes(options, &plan->setup);
    if (attributes->type == PERF_TYPE_HARDWARE)
        attributes->config |= pmu_config_for(PMU_DIRECTORY, cpu);
    struct perf_event_attr next = *attributes;
    attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
    if (is_counter_accepted(next, cpu))
        *attributes = next;
    else if (options->counter->needs_kernel)
        return refusal_explain(errno, REFUSED_KERNEL, options->counter, error);
    else if (!is_counter_accepted(*attributes, cpu))
        return refusal_explain(errno, REFUSED_OWN_PROCESS, options->counter, error);

    next = *attributes;
    next.read_format |= COMPAT_PERF_FORMAT_LOST;
    if (is_counter_accepted(next, cpu))
        *attributes = next;

    // An id is of use only where its directory can be found.
    CLEANUP(cgroup_tree_deinit) struct cgroup_tree cgroups;
    cgroup_tree_init(&cgroups);
    next = *attributes;
    next.sample_type |= COMPAT_PERF_SAMPLE_CGROUP;
    if (cgroups.mount && is_counter_accepted(next, cpu))
        *attributes = next;

    plan->setup.has_kernel = !attributes->exclude_kernel;
    plan->inspector = options->inspector;
    plan->setup.can_hold = options->inspector.read && options->wants_stack;
    plan->setup.has_real_time_holders = plan->setup.can_hold && thread_may_be_real_time();
    plan->setup.is_wall_clock = options->is_wall_clock;
    plan->setup.has_switch_stacks = options->is_wall_clock && plan->setup.has_kernel;
    plan->setup.has_lost_total = attributes->read_format & COMPAT_PERF_FORMAT_LOST;
    return true;
}

static void close_rings(struct channel *channel)
{
    vector_for_each (ring, &channel->rings)
        ring_deinit(ring);
    vector_deinit(&channel->rings);
}

typedef VECTOR(int) cpu_list;

// The file holds a list such as "0-7". musl's sysconf counts only the CPUs that we may run on.
static int count_possible_cpus(void)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    if (!file_read_at(AT_FDCWD, "/sys/devices/system/cpu/possible", 4096, &list))
        return sysconf(_SC_NPROCESSORS_CONF);
    char *last = buffer_text(&list);
    while (strpbrk(last, "-,"))
        last++;
    return strtol(last, NULL, 10) + 1;
}

static void list_online_cpus(cpu_list *cpus)
{
    for (int cpu = 0, count = count_possible_cpus(); cpu < count; cpu++) {
        AUTO_FREE char *directory = must_format("/sys/devices/system/cpu/cpu%d", cpu);
        AUTO_FREE char *online = must_format("%s/online", directory);
        // A CPU that cannot be turned off has no such file, and an empty socket has no directory.
        bool is_present = access(directory, F_OK) == 0 || cpu < sysconf(_SC_NPROCESSORS_ONLN);
        if (file_read_number(online, is_present))
            vector_push(cpus, cpu);
    }
}

enum ring_outcome {
    RINGS_MADE,
    RINGS_REFUSED,
    RINGS_TOO_LARGE,
};

static enum ring_outcome add_rings(struct channel *channel, const cpu_list *cpus, size_t size,
                                   uint64_t wanted)
{
    // The rest of the ring is for the time that the reader takes to wake.
    size_t wake_size = size >= wanted ? size / 2 : size / 4;
    vector_for_each (cpu, cpus) {
        struct ring ring;
        if (!ring_open(&ring, *cpu, size, wake_size))
            return RINGS_REFUSED;
        vector_push(&channel->rings, ring);
        if (!ring_map(&vector_last(&channel->rings)))
            return RINGS_TOO_LARGE;
    }
    return RINGS_MADE;
}

// The budget for locked memory is shared with the user's other profilers, so only trying tells.
static bool make_rings(struct plan *plan, const cpu_list *cpus, uint64_t wanted,
                       const struct counter *counter, struct error *error)
{
    size_t size = MIN_WANTED_RING_SIZE;
    while (size < wanted && size < MAX_RING_SIZE && 2 * size * cpus->count <= MAX_TOTAL_SIZE)
        size *= 2;
    while (plan->delay && size < LOW_RATE_RING_SIZE &&
           2 * size * cpus->count <= LOW_RATE_TOTAL_SIZE)
        size *= 2;
    for (;; size /= 2) {
        enum ring_outcome outcome = add_rings(&plan->samples, cpus, size, wanted);
        if (outcome == RINGS_MADE && plan->setup.has_switch_stacks)
            outcome = add_rings(&plan->switch_stacks, cpus, size, wanted);
        if (outcome == RINGS_MADE)
            break;
        if (outcome == RINGS_REFUSED)
            return refusal_explain(errno, REFUSED_OWN_PROCESS, counter, error);
        if (size <= (size_t)MAX(MIN_RING_SIZE, getpagesize()))
            return refusal_explain(errno, REFUSED_RING, counter, error);
        close_rings(&plan->samples);
        close_rings(&plan->switch_stacks);
        plan->setup.is_short_of_memory = true;
    }
    plan->setup.ring_size = size;
    plan->setup.cpu_count = cpus->count;
    return true;
}

// A sample takes its full stack size in the ring, however little of it is used.
static uint32_t choose_stack_size(const struct sampler_options *options,
                                  const struct sampler_setup *setup)
{
    size_t ring_size = setup->ring_size;
    if (!options->wants_stack)
        return least_stack_size(options);
    if (options->stack_size)
        return MIN(options->stack_size, ring_size / 4) & ~7;
    uint64_t samples = MAX(setup->frequency * NEEDED_MILLISECONDS / 1000, FEWEST_SAMPLES);
    uint64_t room = MAX(ring_size / samples, MIN_STACK_SIZE + SAMPLE_OVERHEAD) - SAMPLE_OVERHEAD;
    return MIN(room & ~(MIN_STACK_SIZE - 1), SAMPLER_MAX_STACK_SIZE);
}

// Each ring wakes the reader in its own rhythm, and the reader then empties all of them. With many
// that would take the square of their number, unless it lets a part of a ring's time pass first.
static uint64_t choose_rest(const struct sampler_setup *setup)
{
    uint64_t lasts = setup->ring_size / (setup->stack_size + SAMPLE_OVERHEAD) * setup->period;
    return setup->cpu_count < MANY_CPUS ? 0 : MIN(lasts / 4, setup->cpu_count * REST_FOR_EACH_CPU);
}

static bool choose_rate(struct sampler_setup *setup, const struct sampler_options *options,
                        struct error *error)
{
    uint64_t limit =
        MAX(file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", LONG_MAX), 1);
    if (options->frequency > limit) {
        error_set(error,
                  "cannot sample at %" PRIu64 " Hz: kernel.perf_event_max_sample_rate is %" PRIu64,
                  options->frequency, limit);
        return error_suggest(error, "use -F %" PRIu64 " or less, or raise that setting with sysctl",
                             limit);
    }
    setup->is_rate_limited = !options->frequency && limit < SAMPLER_DEFAULT_FREQUENCY;
    setup->frequency = options->frequency ?: MIN(limit, SAMPLER_DEFAULT_FREQUENCY);
    if (options->counter->is_clock) {
        setup->period = period_choose(setup->frequency, MIN(limit, SAMPLER_MAX_FREQUENCY));
        setup->frequency = (SECOND + setup->period / 2) / setup->period;
    }
    return true;
}

bool plan_init(struct plan *plan, const struct sampler_options *options, struct error *error)
{
    *plan = (struct plan){.delay = options->delay};
    if (!choose_rate(&plan->setup, options, error))
        return false;

    uint64_t stack_size = options->stack_size ? options->stack_size : SAMPLER_MAX_STACK_SIZE;
    uint64_t sample_size =
        (options->wants_stack ? stack_size : least_stack_size(options)) + SAMPLE_OVERHEAD;
    // Samples come in bursts when switches or faults trigger them.
    bool is_steady = options->counter->is_clock && !options->is_wall_clock;
    uint64_t rate = MAX(plan->setup.frequency, is_steady ? 1 : 1000);
    cpu_list cpus = {0};
    list_online_cpus(&cpus);
    bool is_made = probe_features(plan, options, cpus.count ? cpus.items[0] : 0, error) &&
                   make_rings(plan, &cpus,
                              sample_size * MAX(rate * WANTED_MILLISECONDS / 1000, FEWEST_SAMPLES),
                              options->counter, error);
    vector_deinit(&cpus);
    if (!is_made)
        return false;

    struct perf_event_attr *attributes = &plan->samples.attributes;
    plan->setup.stack_size = choose_stack_size(options, &plan->setup);
    plan->setup.is_stack_reduced =
        options->wants_stack && plan->setup.stack_size < (stack_size & ~7);
    plan->rest = is_steady ? choose_rest(&plan->setup) : 0;
    attributes->sample_stack_user = plan->setup.stack_size;
    plan->switch_stacks.attributes = switch_stack_attributes(attributes);
    vector_for_each (ring, &plan->samples.rings)
        if (attributes->type == PERF_TYPE_HARDWARE)
            add_variant(plan, options->counter, ring->cpu);
    return true;
}

void plan_deinit(struct plan *plan)
{
    close_rings(&plan->samples);
    close_rings(&plan->switch_stacks);
    vector_deinit(&plan->variants);
}
