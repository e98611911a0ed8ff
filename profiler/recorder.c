#include "recorder.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "ledger.h"
#include "process/census.h"
#include "process/members.h"
#include "process/status.h"
#include "process/walk.h"
#include "sample/machine.h"
#include "symbol/debug_server.h"
#include "symbol/waits.h"

// With the time that samples gather, this must stay under a second.
#define FLUSH_INTERVAL (550 * MILLISECOND)

// With a backlog, the caller still gets a turn this often.
#define LONGEST_WORK (100 * MILLISECOND)

#define MAX_USER_DEPTH (PROFILE_MAX_DEPTH - SAMPLER_MAX_CHAIN)

const char *const recorder_mode_names[] = {
    [UNWIND_MODE_AUTO] = "auto", [UNWIND_MODE_CFI] = "dwarf", [UNWIND_MODE_CHAIN] = "fp"};

struct recorder {
    const struct recorder_options *options;
    struct sampler *sampler;
    struct jit_watch *jit_watch;
    struct namer *namer;
    struct census census;
    struct waits waits;
    struct scribe *scribe;
    struct ledger ledger;

    char *description;
    int target_kind;
    const char *cgroup;
    pid_t command; // if the target is one
    uint64_t start_time, horizon, next_flush, round_count;
    struct recorder_statistics statistics;
    struct unwind_frame frames[MAX_USER_DEPTH], chain_frames[MAX_USER_DEPTH];
    bool lacks_record[MAX_USER_DEPTH];
};

static struct profile *profile_of(struct recorder *recorder)
{
    return scribe_profile(recorder->scribe);
}

// ---- What the census reports ----

static void thread_found(void *context, struct thread *thread, bool is_asleep, uint64_t time)
{
    struct recorder *recorder = context;
    if (!recorder->options->is_wall_clock || !is_asleep)
        return;
    waits_begin(&recorder->waits, thread, PROFILE_SLEEPING, time);
    sampler_note_blocked(recorder->sampler, thread->process->pid, thread->tid);
}

static void thread_renamed(void *context, struct thread *thread)
{
    scribe_rename_thread(((struct recorder *)context)->scribe, thread);
}

static void thread_ended(void *context, struct thread *thread, uint64_t time)
{
    waits_remove_thread(&((struct recorder *)context)->waits, thread, time);
}

static void thread_freed(void *context, struct thread *thread)
{
    scribe_forget_thread(((struct recorder *)context)->scribe, thread);
}

static void process_ended(void *context, struct process *process, uint64_t time)
{
    scribe_end_process(((struct recorder *)context)->scribe, process, time);
}

// ---- Samples ----

static void audit(struct recorder *recorder, struct thread *thread, struct walk_request *request,
                  struct unwind_result result)
{
    struct recorder_audit audit = {
        recorder->frames, recorder->chain_frames, result, {0}, recorder->lacks_record};
    struct unwinder *unwinder = thread->process->unwinder;
    for (size_t i = 0; unwinder && i < result.depth; i++)
        recorder->lacks_record[i] = unwind_lacks_frame_record(unwinder, &recorder->frames[i]);
    request->mode = UNWIND_MODE_CHAIN;
    if (result.depth)
        audit.chain_result = walk_stack(thread, request, recorder->chain_frames, MAX_USER_DEPTH);
    recorder->options->audit(recorder->options->audit_context, &audit);
}

// 0 if the thread has no user space.
static uint64_t user_pc(const struct event_sample *sample)
{
    if (sample->registers)
        return sample->registers->pc;
    return sample->user_depth ? sample->user_chain[0] : 0;
}

static struct walk_request make_request(const struct recorder *recorder, const struct event *event)
{
    const struct event_sample *sample = &event->sample;
    struct walk_request request = {
        .mode = recorder->options->unwind_mode,
        .sample = {.stack = sample->stack,
                   .stack_size = sample->stack_size,
                   .chain = sample->user_chain,
                   .chain_length = sample->user_depth},
        .time = event->time,
        .round = recorder->round_count,
        .is_chain_full = sample->is_chain_full,
    };
    request.sample.pc = user_pc(sample);
    if (!sample->registers)
        return request;
    if (event->kind == EVENT_BLOCKED_STACK && request.mode == UNWIND_MODE_CHAIN)
        request.mode = UNWIND_MODE_AUTO; // only the kernel could have followed the chain
    _Static_assert(EVENT_MAX_REGISTERS == UNWIND_MAX_REGISTERS, "registers are copied whole");
    memcpy(request.sample.registers, sample->registers->general, sizeof request.sample.registers);
    request.sample.has_only_sp = sample->registers->has_only_these;
    if (sample_machine.signature_bits)
        request.sample.signature_bits = sample_machine.signature_bits();
    if (sample->is_stack_short) {
        request.gap_address = sample->registers->stack_pointer + sample->stack_size;
        request.gap_size = sampler_setup(recorder->sampler)->stack_size - sample->stack_size;
    }
    return request;
}

// `stack` lasts until the next walk.
static enum profile_end walk_event(struct recorder *recorder, struct thread *thread,
                                   const struct event *event, struct scribe_stack *stack)
{
    static const enum profile_end ends[] = {
        [UNWIND_END_ROOT] = PROFILE_END_ROOT,
        [UNWIND_END_STACK_COPY] = PROFILE_END_STACK_COPY,
        [UNWIND_END_NO_RULE] = PROFILE_END_NO_RULE,
        [UNWIND_END_BAD_FRAME] = PROFILE_END_BAD_FRAME,
        [UNWIND_END_TOO_DEEP] = PROFILE_END_TOO_DEEP,
    };
    const struct event_sample *sample = &event->sample;
    struct walk_request request = make_request(recorder, event);
    struct unwind_result result = {0};
    uint64_t began = clock_now();
    if (request.sample.pc && !thread->exit_time)
        result = walk_stack(thread, &request, recorder->frames, MAX_USER_DEPTH);
    // Late in an exec, the registers are still those of the program that has gone.
    if (sample->kernel_depth && !space_find(&thread->process->space, request.sample.pc))
        result.depth = 0;

    struct recorder_statistics *statistics = &recorder->statistics;
    statistics->walk_time += clock_now() - began;
    statistics->walks += result.depth > 0;
    statistics->complete_walks += result.depth && result.end == UNWIND_END_ROOT;
    statistics->frames += result.depth;
    statistics->copied_bytes += sample->stack_size;
    statistics->chain_frames += sample->user_depth;
    if (recorder->options->audit && event->kind == EVENT_SAMPLE)
        audit(recorder, thread, &request, result);

    *stack = (struct scribe_stack){
        .time = event->time,
        .user_frames = recorder->frames,
        .user_depth = result.depth,
        .kernel_chain = sample->kernel_chain,
        .kernel_depth = sample->kernel_depth,
        .stack_pointer = sample->registers ? sample->registers->stack_pointer : 0,
    };
    return result.depth ? ends[result.end] : PROFILE_END_NO_USER_STACK;
}

static void take_sample(struct recorder *recorder, struct thread *thread, const struct event *event)
{
    if (user_pc(&event->sample))
        thread = census_check_exec(&recorder->census, thread, user_pc(&event->sample), event->time);
    struct scribe_stack stack;
    struct profile_sample sample = {
        .time = event->time,
        .end = walk_event(recorder, thread, event, &stack),
        .count = 1,
        .weight = recorder->options->counter->is_clock ? 1 : event->sample.period,
    };
    sample.stack = scribe_add_stack(recorder->scribe, thread, &stack);
    scribe_add_sample(recorder->scribe, thread, sample);
    recorder->ledger.totals.sampled += event->sample.period;
    recorder->statistics.samples++;
    const struct region *leaf = space_find(&thread->process->space, user_pc(&event->sample));
    if (leaf)
        jit_names_note_runtime_sample(thread->process->jit, leaf->image->runtime);
    waits_note_running(&recorder->waits, thread);
    if (profile_is_truncated(&sample) && thread->process->machine == EM_386)
        profile_warn(profile_of(recorder),
                     "A 32-bit process can be walked only by its frame pointers, under "
                     "--unwind auto or fp. Build it with -fno-omit-frame-pointer.");
}

// ---- Other events ----

static void take_mapping(struct recorder *recorder, struct process *process,
                         const struct event *event)
{
    const struct event_mapping *made = &event->mapping;
    struct mapping mapping = {
        .start = made->start,
        .end = made->start + made->size,
        .offset = made->offset,
        .device = made->device,
        .inode = made->inode,
        .is_executable = true,
        .is_writable = made->is_writable,
        .path = made->path,
    };
    if (images_must_make_room(&recorder->census.images, &mapping))
        scribe_await_names(recorder->scribe);
    process_map(process, &mapping, event->time);
}

static void take_fork(struct recorder *recorder, const struct event *event)
{
    // A parent outside our pid namespace has no number.
    if ((pid_t)event->parent.pid <= 0)
        return;
    struct census *census = &recorder->census;
    struct thread *parent =
        census_thread(census, event->parent.pid, event->parent.tid, event->time);
    struct thread *child = census_fork(census, parent, event->pid, event->tid, event->time);
    if (recorder->options->is_wall_clock)
        waits_begin(&recorder->waits, child, PROFILE_RUNNABLE, event->time);
}

static void take_exit(struct recorder *recorder, const struct event *event)
{
    const struct process *ended =
        census_exit(&recorder->census, event->pid, event->tid, event->time);
    if (ended && recorder->target_kind <= TARGET_PROCESSES && status_is_running(event->pid))
        profile_warn(
            profile_of(recorder),
            "%s ran a set-user-ID, privileged or unreadable program. The kernel lets no "
            "profiler follow that, so it ran unsampled; root can see it with -a or --cgroup.",
            ended->name);
}

static void take_thread_event(struct recorder *recorder, const struct event *event)
{
    struct thread *thread = census_thread(&recorder->census, event->pid, event->tid, event->time);
    struct scribe_stack stack;
    if (event->kind == EVENT_SAMPLE) {
        take_sample(recorder, thread, event);
    } else if (thread->exit_time) {
        return;
    } else if (event->kind == EVENT_MAPPING) {
        take_mapping(recorder, thread->process, event);
    } else if (event->kind == EVENT_RENAME) {
        census_rename(&recorder->census, thread, event->name);
    } else if (event->kind == EVENT_SWITCH_STACK) {
        enum profile_end end = walk_event(recorder, thread, event, &stack);
        waits_note_stack(&recorder->waits, thread, &stack, end);
    } else if (event->kind == EVENT_BLOCKED_STACK) {
        if (!waits_need_stack(&recorder->waits, thread, event->time - event->sample.reading_time))
            return;
        enum profile_end end = walk_event(recorder, thread, event, &stack);
        waits_note_visit(&recorder->waits, thread, &stack, end, event->sample.period);
    } else if (event->kind == EVENT_SWITCH_OUT) {
        waits_begin(&recorder->waits, thread,
                    event->is_preempted ? PROFILE_RUNNABLE : PROFILE_SLEEPING, event->time);
    } else if (event->kind == EVENT_SWITCH_IN) {
        waits_end(&recorder->waits, thread, event->time);
    }
}

static void take_round(struct recorder *recorder, const struct round *round)
{
    recorder->round_count++;
    jit_names_update_all(recorder->jit_watch);
    if (round->has_gap)
        census_doubt(&recorder->census);
    vector_for_each (event, &round->events) {
        if (event->kind == EVENT_FORK)
            take_fork(recorder, event);
        else if (event->kind == EVENT_EXEC)
            census_exec(&recorder->census, event->pid, event->name, event->time);
        else if (event->kind == EVENT_EXIT)
            take_exit(recorder, event);
        else
            take_thread_event(recorder, event);
    }
    recorder->horizon = MAX(recorder->horizon, round->horizon);
    // Generated code must be read before it changes, and an interval must end on time.
    sampler_set_prompt(recorder->sampler,
                       recorder->census.images.has_generated || recorder->options->will_rotate);
    scribe_exchange_names(recorder->scribe, recorder->horizon);
}

// ---- Journals ----

static bool begin_journal(struct recorder *recorder, FILE *stream)
{
    scribe_destroy(recorder->scribe);
    recorder->scribe = scribe_create(stream, recorder->namer, recorder->horizon,
                                     !recorder->options->keeps_no_code);
    waits_set_scribe(&recorder->waits, recorder->scribe);
    ledger_begin(&recorder->ledger, profile_of(recorder), recorder->horizon);
    recorder->next_flush = recorder->horizon + FLUSH_INTERVAL;
    return scribe_flush(recorder->scribe, recorder->horizon);
}

static void add_jit_note(void *profile, const char *text, bool is_warning)
{
    profile_add_note(profile, text, is_warning);
}

static bool write_journal(struct recorder *recorder, bool is_last)
{
    waits_catch_up(&recorder->waits, recorder->horizon, is_last);
    recorder->ledger.totals.rejected_jit_lines = recorder->jit_watch->rejected;
    ledger_update(&recorder->ledger, profile_of(recorder), recorder->horizon, is_last);
    if (!is_last)
        return scribe_flush(recorder->scribe, recorder->horizon);
    jit_notes_tell(&recorder->jit_watch->notes, add_jit_note, profile_of(recorder));
    return scribe_finish(recorder->scribe, recorder->horizon);
}

// ---- The recorder's life ----

struct sampler_options recorder_sampling(const struct recorder_options *options)
{
    return (struct sampler_options){
        .counter = options->counter,
        .frequency = options->frequency,
        .wants_stack = options->unwind_mode != UNWIND_MODE_CHAIN,
        .wants_user_chain = options->unwind_mode != UNWIND_MODE_CFI,
        .stack_size = options->stack_size,
        .is_wall_clock = options->is_wall_clock,
    };
}

struct recorder *recorder_create(const struct recorder_options *options, struct error *error)
{
    struct recorder *recorder = must_allocate(1, sizeof *recorder);
    recorder->options = options;
    struct sampler_options sampling = recorder_sampling(options);
    if (!status_check_proc(error) ||
        (options->debug_search.use_debuginfod && !debug_server_check(error)) ||
        !(recorder->sampler = sampler_create(&sampling, error)) ||
        !(recorder->jit_watch = jit_watch_create(options->leaves_runtimes_alone, error)) ||
        !(recorder->namer = namer_create(error))) {
        recorder_destroy(recorder);
        return NULL;
    }
    struct census_observer observer = {thread_found, thread_renamed, thread_ended,
                                       thread_freed, process_ended,  recorder};
    census_init(&recorder->census, recorder->jit_watch, &options->debug_search, &observer);
    waits_init(&recorder->waits, sampler_setup(recorder->sampler)->period);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    sampler_destroy(recorder->sampler);
    namer_destroy(recorder->namer);
    waits_deinit(&recorder->waits);
    census_deinit(&recorder->census);
    scribe_destroy(recorder->scribe);
    jit_watch_destroy(recorder->jit_watch);
    free(recorder->description);
    free(recorder);
}

char *const *recorder_command(struct recorder *recorder, char *const *command)
{
    return jit_watch_command(recorder->jit_watch, command);
}

char *recorder_exit_file(const struct recorder *recorder, pid_t command)
{
    return jit_watch_exit_file(recorder->jit_watch, command);
}

static void attach_to_process(struct recorder *recorder, pid_t pid)
{
    struct process *process =
        census_thread(&recorder->census, pid, pid, recorder->start_time)->process;
    if (process_is_unreadable(process))
        profile_warn(profile_of(recorder),
                     "This user may not read the target's memory, so stacks end at generated "
                     "code that keeps no frame pointer. Root, CAP_SYS_PTRACE or "
                     "kernel.yama.ptrace_scope=0 would help.");
}

// Processes are met at their first event, but one that only sleeps makes none. Nor does any event
// tell of one that is moved into a cgroup or out of it.
static void call_the_roll(struct recorder *recorder)
{
    CLEANUP(map_deinit) struct map members = {0};
    members_list(recorder->cgroup, &members);
    map_for_each (member, &members)
        census_thread(&recorder->census, member->key, member->key, recorder->horizon);
    if (recorder->cgroup)
        waits_keep_only(&recorder->waits, &members);
}

bool recorder_start(struct recorder *recorder, const struct sampler_target *target,
                    const char *description, FILE *journal, struct error *error)
{
    recorder->description = must_duplicate(description);
    recorder->ledger =
        (struct ledger){recorder->options, recorder->sampler, .description = recorder->description};
    recorder->target_kind = target->kind;
    recorder->cgroup = target->cgroup;
    recorder->command = target->kind == TARGET_COMMAND ? target->pids[0] : 0;
    recorder->start_time = recorder->horizon = clock_now();
    if (!begin_journal(recorder, journal))
        return error_set(error, "cannot write the recording: %m");
    if (!sampler_start(recorder->sampler, target, error))
        return false;

    map_for_each (process, sampler_processes(recorder->sampler)) {
        if (process->value == SAMPLER_ATTACHED)
            attach_to_process(recorder, process->key);
        else
            profile_warn(
                profile_of(recorder),
                "Some of the target's descendants are another user's, or not dumpable, and "
                "were not sampled. Root can see them.");
    }
    if (target->kind >= TARGET_CGROUP && recorder->options->is_wall_clock)
        call_the_roll(recorder);
    return true;
}

int recorder_descriptor(const struct recorder *recorder)
{
    return sampler_descriptor(recorder->sampler);
}

bool recorder_work(struct recorder *recorder)
{
    uint64_t deadline = clock_now() + LONGEST_WORK;
    const struct round *round;
    while (clock_now() < deadline && (round = sampler_next_round(recorder->sampler)))
        take_round(recorder, round);
    if (recorder->horizon < recorder->next_flush)
        return true;
    recorder->next_flush = recorder->horizon + FLUSH_INTERVAL;
    if (recorder->cgroup && recorder->options->is_wall_clock)
        call_the_roll(recorder);
    recorder->census.has_doubts |= recorder->cgroup != NULL; // one that left will end unseen
    census_sweep(&recorder->census, recorder->horizon);
    return write_journal(recorder, false);
}

bool recorder_rotate(struct recorder *recorder, FILE *journal)
{
    bool is_written = write_journal(recorder, true);
    int cause = errno;
    if (!begin_journal(recorder, journal))
        return false;
    errno = cause;
    return is_written;
}

bool recorder_finish(struct recorder *recorder)
{
    sampler_stop(recorder->sampler);
    for (const struct round *round; (round = sampler_next_round(recorder->sampler));)
        take_round(recorder, round);
    jit_names_finish_all(recorder->jit_watch);
    if (recorder->command && !recorder_follows(recorder, recorder->command) &&
        census_count_live(&recorder->census))
        profile_warn(profile_of(recorder),
                     "The command ended, but processes that it started run on, unsampled from "
                     "then. To follow a daemon, keep it in the foreground or attach with -p.");
    return write_journal(recorder, true);
}

bool recorder_follows(const struct recorder *recorder, pid_t pid)
{
    const struct process *process = map_get_pointer(&recorder->census.processes, pid);
    return process && process->live_threads;
}

struct recorder_statistics recorder_statistics(struct recorder *recorder)
{
    struct recorder_statistics statistics = recorder->statistics;
    statistics.duration = recorder->horizon - recorder->start_time;
    statistics.frequency = sampler_setup(recorder->sampler)->frequency;
    statistics.lost_samples = ledger_lost_samples(&recorder->ledger);
    statistics.sample_bytes = sampler_totals(recorder->sampler, false).sample_bytes;
    return statistics;
}
