#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "elf/debug_search.h"
#include "elf/debug_server.h"
#include "process/members.h"
#include "process/procfs.h"
#include "record/accounting.h"
#include "record/event_handler.h"

// With the time that samples gather, this must stay under a second.
#define FLUSH_INTERVAL (550 * MILLISECOND)

// A flush is put off this long for names, so that they are written with their samples.
#define FLUSH_DELAY (20 * MILLISECOND)

// With a backlog, the caller still gets a turn this often.
#define LONGEST_WORK (100 * MILLISECOND)

// While this many intervals await their names or their sinks, the current one goes on.
#define MAX_BACKLOG 16

// How often the threads of a cgroup are checked for having left it and ended.
#define EXIT_CHECK_INTERVAL (5 * SECOND)

enum {
    LOW_FREQUENCY = 250,
    DELAY_PERIODS = 20,
};

const char *const recorder_mode_names[] = {
    [UNWIND_MODE_AUTO] = "auto", [UNWIND_MODE_CFI] = "dwarf", [UNWIND_MODE_CHAIN] = "fp"};

struct open_interval {
    struct interval *interval;
    struct profile_builder *builder;
};

struct recorder {
    const struct recorder_options *options;
    struct sinks *sinks;
    struct symbolizer *symbolizer;
    int descriptor; // an epoll of the sampler's and the symbolizer's
    struct accounting accounting;

    // Oldest first. All but the last have ended, and await only names.
    VECTOR(struct open_interval) intervals;

    char *description;
    const char *cgroup;
    pid_t command;                // if the target is one
    uint64_t start_time, horizon; // all events up to the horizon have been handled
    uint64_t next_send, next_flush, next_interval, next_exit_check;
    uint64_t opened_when_named; // binaries, when no name was last awaited
    uint64_t earlier_samples;   // of the intervals that have ended
    uint64_t flush_deadline;    // of a flush that has been put off, or 0
    bool has_hurried;           // for the first generated code

    // Found on attaching, and true of every interval.
    bool has_unsampled_process, has_unreadable_process;

    struct event_handler handler;
};

static struct profile *profile_of(struct recorder *recorder)
{
    return profile_builder_profile(recorder->handler.builder);
}

// ---- Intervals ----

// Returns whether the journal is still good.
static bool note_write(struct interval *interval, bool is_written)
{
    if (!is_written && !interval->failure)
        interval->failure = errno;
    return is_written;
}

static bool flush(struct recorder *recorder)
{
    recorder->flush_deadline = 0;
    return note_write(vector_last(&recorder->intervals).interval,
                      profile_builder_flush(recorder->handler.builder, recorder->horizon));
}

static void warn_of_access(struct recorder *recorder)
{
    if (recorder->has_unsampled_process)
        profile_warn(profile_of(recorder),
                     "Some of the target's descendants are another user's, or not dumpable, "
                     "and were not sampled. Root can see them.");
    if (recorder->has_unreadable_process)
        profile_warn(
            profile_of(recorder),
            "This user may not read the target's memory, so no script's functions are shown, and "
            "stacks end at generated code that keeps no frame pointer. Root, CAP_SYS_PTRACE or "
            "kernel.yama.ptrace_scope=0 would help.");
}

static bool begin_interval(struct recorder *recorder)
{
    struct interval *interval = sinks_current(recorder->sinks);
    struct profile_builder *builder =
        profile_builder_create(interval->journal, recorder->symbolizer, recorder->horizon,
                               !recorder->options->keeps_no_code);
    if (!recorder->handler.follows_processes)
        profile_builder_label_cgroups(builder);
    vector_push(&recorder->intervals, (struct open_interval){interval, builder});
    event_handler_set_builder(&recorder->handler, builder);
    accounting_begin(&recorder->accounting, profile_of(recorder), recorder->horizon);
    warn_of_access(recorder);
    recorder->next_flush = recorder->horizon + FLUSH_INTERVAL;
    return flush(recorder);
}

static void bring_up_to_date(struct recorder *recorder, bool is_last)
{
    waits_catch_up(&recorder->handler.waits, recorder->horizon, is_last);
    recorder->accounting.totals = (struct accounting_totals){recorder->handler.sampled,
                                                             recorder->handler.jit_watch->rejected};
    accounting_update(&recorder->accounting, profile_of(recorder), recorder->horizon, is_last);
    profile_builder_improve_names(recorder->handler.builder);
    symbolizer_send(recorder->symbolizer);
}

static void add_jit_note(void *profile, const char *text, bool is_warning)
{
    profile_add_note(profile, text, is_warning);
}

static void end_interval(struct recorder *recorder)
{
    bring_up_to_date(recorder, true);
    accounting_explain_unheld(profile_of(recorder), recorder->handler.unheld,
                              recorder->handler.statistics.samples - recorder->earlier_samples);
    memset(recorder->handler.unheld, 0, sizeof recorder->handler.unheld);
    recorder->earlier_samples = recorder->handler.statistics.samples;
    jit_names_add_notes_all(recorder->handler.jit_watch);
    jit_notes_tell(&recorder->handler.jit_watch->notes, add_jit_note, profile_of(recorder));
    jit_notes_clear(&recorder->handler.jit_watch->notes);
    profile_builder_close(recorder->handler.builder, recorder->horizon);
}

// Gives the sinks the intervals that have ended and have all their names.
static bool submit_intervals(struct recorder *recorder)
{
    bool is_written = true;
    struct open_interval *oldest = recorder->intervals.items;
    while (recorder->intervals.count > 1 && !profile_builder_awaits_names(oldest->builder)) {
        is_written &=
            note_write(oldest->interval, profile_builder_finish(oldest->builder, oldest->interval));
        profile_builder_destroy(oldest->builder);
        memmove(oldest, oldest + 1, --recorder->intervals.count * sizeof *oldest);
        sinks_submit(recorder->sinks);
    }
    return is_written;
}

static bool rotate(struct recorder *recorder, struct error *error)
{
    uint64_t length = recorder->options->interval;
    recorder->next_interval += ((clock_now() - recorder->next_interval) / length + 1) * length;
    if (sinks_backlog(recorder->sinks) >= MAX_BACKLOG)
        return true;
    if (!sinks_begin(recorder->sinks, error))
        return false;
    end_interval(recorder);
    event_handler_forget(&recorder->handler, recorder->horizon);
    return begin_interval(recorder);
}

// ---- The recorder's life ----

// Where samples are this far apart, waking costs more than they do. They then wait for as many
// periods as at the default rate, but not so long that intervals would end late.
static uint64_t choose_delay(const struct recorder_options *options)
{
    if (!options->frequency || options->frequency > LOW_FREQUENCY || options->is_wall_clock)
        return 0;
    return MIN(DELAY_PERIODS * SECOND / options->frequency, (options->interval ?: UINT64_MAX) / 20);
}

struct sampler_options recorder_sampling(const struct recorder_options *options)
{
    return (struct sampler_options){
        .counter = options->counter,
        .frequency = options->frequency,
        .wants_stack = options->unwind_mode != UNWIND_MODE_CHAIN,
        .wants_user_chain = options->unwind_mode != UNWIND_MODE_CFI,
        .stack_size = options->stack_size,
        .is_wall_clock = options->is_wall_clock,
        .delay = choose_delay(options),
    };
}

static bool watch(struct recorder *recorder, int descriptor, struct error *error)
{
    return epoll_ctl(recorder->descriptor, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN}) == 0 ||
           error_set(error, "cannot wait for events: %m");
}

struct recorder *recorder_create(const struct recorder_options *options, struct sinks *sinks,
                                 struct error *error)
{
    struct recorder *recorder = must_allocate(1, sizeof *recorder);
    struct event_handler *handler = &recorder->handler;
    recorder->options = handler->options = options;
    recorder->sinks = sinks;
    recorder->descriptor = epoll_create1(EPOLL_CLOEXEC);
    struct sampler_options sampling = recorder_sampling(options);
    handler->inspections = (struct inspections)INSPECTIONS_NONE;
    sampling.inspector = held_sample_inspector(&handler->inspections);
    if (!procfs_check(error) ||
        (options->debug_search.use_debuginfod && !debug_server_check(error)) ||
        !(handler->sampler = sampler_create(&sampling, error)) ||
        !(handler->jit_watch =
              jit_watch_create(options->leaves_runtimes_alone, sampling.delay, error)) ||
        !(recorder->symbolizer = symbolizer_create(error)) ||
        !watch(recorder, sampler_descriptor(handler->sampler), error) ||
        !watch(recorder, symbolizer_descriptor(recorder->symbolizer), error)) {
        recorder_destroy(recorder);
        return NULL;
    }
    event_handler_init(handler);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    sampler_destroy(recorder->handler.sampler);
    symbolizer_destroy(recorder->symbolizer);
    event_handler_deinit(&recorder->handler);
    vector_for_each (open, &recorder->intervals)
        profile_builder_destroy(open->builder);
    vector_deinit(&recorder->intervals);
    jit_watch_destroy(recorder->handler.jit_watch);
    close_indirect(&recorder->descriptor);
    free(recorder->description);
    free(recorder);
}

static void attach_to_process(struct recorder *recorder, pid_t pid, bool is_sampled)
{
    if (!is_sampled)
        recorder->has_unsampled_process = true;
    else
        recorder->has_unreadable_process |= process_is_unreadable(
            process_table_thread(&recorder->handler.processes, pid, pid, recorder->start_time)
                ->process);
}

// Processes are met at their first event, but one that only sleeps makes none. Nor does any event
// tell of one that is moved into a cgroup or out of it.
static void find_members(struct recorder *recorder)
{
    CLEANUP(map_deinit) struct map members = {0};
    members_list(recorder->cgroup, &members);
    map_for_each (member, &members)
        process_table_thread(&recorder->handler.processes, member->key, member->key,
                             recorder->horizon);
    if (recorder->cgroup)
        waits_keep_only(&recorder->handler.waits, &members);
}

bool recorder_start(struct recorder *recorder, const struct sampler_target *target,
                    const char *description, struct error *error)
{
    struct event_handler *handler = &recorder->handler;
    recorder->description = must_duplicate(description);
    recorder->accounting = (struct accounting){recorder->options, handler->sampler,
                                               .description = recorder->description};
    handler->follows_processes = target->kind <= TARGET_PROCESSES;
    recorder->cgroup = target->cgroup;
    recorder->command = target->kind == TARGET_COMMAND ? target->pids[0] : 0;
    recorder->start_time = recorder->horizon = handler->horizon = clock_now();
    if (!begin_interval(recorder))
        return error_set(error, "cannot write the recording: %m");
    if (!sampler_start(handler->sampler, target, error))
        return false;

    map_for_each (process, sampler_processes(handler->sampler))
        attach_to_process(recorder, process->key, process->value == SAMPLER_ATTACHED);
    warn_of_access(recorder);
    if (!handler->follows_processes && recorder->options->is_wall_clock)
        find_members(recorder);
    uint64_t length = recorder->options->interval;
    recorder->next_interval = length ? clock_now() + length : UINT64_MAX;
    return true;
}

int recorder_descriptor(const struct recorder *recorder)
{
    return recorder->descriptor;
}

uint64_t recorder_deadline(const struct recorder *recorder)
{
    return MIN(recorder->next_interval, recorder->flush_deadline ?: UINT64_MAX);
}

static void wait_for_names(struct recorder *recorder)
{
    symbolizer_send(recorder->symbolizer);
    vector_for_each (open, &recorder->intervals) {
        while (profile_builder_awaits_names(open->builder)) {
            poll(&(struct pollfd){symbolizer_descriptor(recorder->symbolizer), POLLIN, 0}, 1, -1);
            symbolizer_collect(recorder->symbolizer, profile_builder_take_answer);
        }
    }
}

static void take_rounds(struct recorder *recorder, uint64_t deadline)
{
    struct event_handler *handler = &recorder->handler;
    const struct objects *objects = &handler->processes.objects;
    for (const struct round *round;
         clock_now() < deadline && (round = sampler_next_round(handler->sampler));) {
        event_handler_take_round(handler, round);
        if (objects->has_generated && !recorder->has_hurried)
            sampler_hurry(handler->sampler);
        recorder->has_hurried = objects->has_generated;
        recorder->horizon = MAX(recorder->horizon, round->horizon);
        // Generated code must be read before it changes, holders need what walks find, and an
        // interval must end on time.
        sampler_set_prompt(handler->sampler, objects->has_generated ||
                                                 handler->inspections.by_pid.count ||
                                                 recorder->options->interval);
        // The symbolizer works best in large batches. But a short run must not end with everything
        // still to load, and a binary stays open until its addresses are named.
        if (recorder->horizon >= recorder->next_send ||
            objects->held_descriptors >= objects->descriptor_budget) {
            recorder->next_send =
                recorder->horizon + (recorder->horizon - recorder->start_time) / 2;
            symbolizer_send(recorder->symbolizer);
        }
        symbolizer_collect(recorder->symbolizer, profile_builder_take_answer);
        // Running out of descriptors would lose names for good, which is worse than a wait.
        if (objects->opened - recorder->opened_when_named > objects->descriptor_budget / 2)
            wait_for_names(recorder);
        if (!profile_builder_awaits_names(handler->builder))
            recorder->opened_when_named = objects->opened;
    }
}

static void prepare_flush(struct recorder *recorder)
{
    recorder->next_flush = recorder->horizon + FLUSH_INTERVAL;
    recorder->flush_deadline = clock_now() + FLUSH_DELAY;
    if (recorder->cgroup && recorder->options->is_wall_clock)
        find_members(recorder);
    // A process that has left the cgroup ends without a record.
    if (recorder->cgroup && recorder->horizon >= recorder->next_exit_check) {
        recorder->next_exit_check = recorder->horizon + EXIT_CHECK_INTERVAL;
        recorder->handler.processes.may_have_missed_exits = true;
    }
    event_handler_sweep(&recorder->handler, recorder->horizon);
    bring_up_to_date(recorder, false);
}

bool recorder_work(struct recorder *recorder, struct error *error)
{
    *error = (struct error){0};
    take_rounds(recorder, clock_now() + LONGEST_WORK);
    symbolizer_collect(recorder->symbolizer, profile_builder_take_answer);
    if (clock_now() >= recorder->next_interval && !rotate(recorder, error))
        return false;
    if (recorder->horizon >= recorder->next_flush)
        prepare_flush(recorder);
    bool is_flush_due =
        recorder->flush_deadline && (clock_now() >= recorder->flush_deadline ||
                                     !profile_builder_awaits_names(recorder->handler.builder));
    return (!is_flush_due || flush(recorder)) && submit_intervals(recorder);
}

void recorder_note_status(struct recorder *recorder, int status)
{
    profile_of(recorder)->info.exit_status = status;
}

void recorder_finish(struct recorder *recorder)
{
    struct event_handler *handler = &recorder->handler;
    sampler_stop(handler->sampler);
    take_rounds(recorder, UINT64_MAX);
    jit_names_finish_all(handler->jit_watch);
    if (recorder->command && !recorder_follows(recorder, recorder->command) &&
        process_table_count_live(&handler->processes))
        profile_warn(profile_of(recorder),
                     "The command ended, but processes that it started run on, unsampled from "
                     "then. To follow a daemon, keep it in the foreground or attach with -p.");
    profile_of(recorder)->info.ran_to_end = recorder->command &&
                                            !recorder_follows(recorder, recorder->command) &&
                                            !recorder->options->interval;
    end_interval(recorder);
    wait_for_names(recorder);
    // The last of a series of intervals waits for downloads no more than the others did.
    debug_search_wait_for_all(recorder->options->interval);
    profile_builder_improve_names(handler->builder);
    wait_for_names(recorder);
    submit_intervals(recorder);
    struct interval *last = recorder->intervals.items->interval;
    note_write(last, profile_builder_finish(handler->builder, last));
}

bool recorder_follows(const struct recorder *recorder, pid_t pid)
{
    const struct process *process = map_get_pointer(&recorder->handler.processes.processes, pid);
    return process && process->live_threads;
}

struct recorder_statistics recorder_statistics(struct recorder *recorder)
{
    struct recorder_statistics statistics = recorder->handler.statistics;
    statistics.duration = recorder->horizon - recorder->start_time;
    statistics.frequency = sampler_setup(recorder->handler.sampler)->frequency;
    statistics.lost_samples = accounting_lost_samples(&recorder->accounting);
    statistics.sample_bytes = sampler_totals(recorder->handler.sampler, false).sample_bytes;
    return statistics;
}
