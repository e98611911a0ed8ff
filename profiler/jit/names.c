#include "jit/names.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "jit/jvm_attach.h"
#include "jit/snapshot.h"
#include "jit/source.h"
#include "process/status.h"

enum {
    MAX_DUMPS = 8,         // for one address space
    SAMPLES_TO_ADVISE = 5, // fewer may be a stray trampoline
};

// A process with unnamed code and no map may have changed its /tmp or its user, which raises no
// event.
#define SEARCH_PAUSE (250 * MILLISECOND)

// How far the time of a write can be overestimated.
#define TIME_TOLERANCE (10 * MILLISECOND)

// How long before its memory becomes executable a function may be listed.
#define LISTING_LEAD (20 * MILLISECOND)

// How long the ends of ranges are kept for lines that may yet come.
#define RANGE_END_LIFETIME (120 * SECOND)

struct dump {
    ino_t inode;
    struct jit_source source;
    char *path, *refusal; // null unless it is not used
};

struct jit_names {
    struct jit_watch *watch;
    pid_t pid, inner_pid;
    uint64_t start_time, end_time;
    struct process *process;
    struct file_access *access; // null until it is needed
    struct snapshots snapshots;
    unsigned runtimes;
    bool user_wants_map;         // the JVM writes one whether or not we ask
    bool is_read;                // a runtime's reader knows its generated code
    enum runtime_id interpreter; // that has been sampled
    uint64_t interpreter_samples;
    struct jitmap *map; // null unless it has generated code, of its own or inherited

    // The rest is set once it has made or run such code itself.
    bool is_active, knows_inner_pid;
    LIST_ENTRY(jit_names) link;
    struct file_access *present_access;
    int directory; // its /tmp, or -1
    uint64_t search_time;
    struct jit_source perf_map;
    VECTOR(struct dump) dumps;
    const char *refusal; // why its perf map is not used
    struct jit_attach *jvm;
    uint64_t unnamed_samples, script_samples, sample_time;
    bool has_prepared_attach, has_added_notes;
};

static bool has_jvm(const struct jit_names *names)
{
    // OpenJ9 has a libjvm.so too.
    return names->runtimes & RUNTIME_BIT(RUNTIME_JVM) &&
           !(names->runtimes & RUNTIME_BIT(RUNTIME_OPENJ9));
}

static struct jit_source make_source(struct jit_names *names, struct jit_file *file,
                                     const struct jitmap_format *format)
{
    return (struct jit_source){
        .file = file,
        .map = names->map,
        .rejected = &names->watch->rejected,
        .format = format,
        .pid = names->pid,
        .start_time = names->start_time,
        .is_rewritten = format == &jitmap_perf_map && has_jvm(names),
    };
}

// A process may have opened the file before or after a change of user.
static const char *find_refusal(const struct jit_names *names, int descriptor)
{
    return jit_source_refusal(descriptor, names->access)
               ? jit_source_refusal(descriptor, names->present_access)
               : NULL;
}

static const char *describe_failure(int number)
{
    return number == ELOOP    ? "it is a symbolic link"
           : number == EINVAL ? "it is not a regular file"
                              : strerror(number);
}

// ---- The perf map ----

// A map is deleted if a JVM wrote all of it, and only because we asked.
static enum jit_cleanup choose_cleanup(const struct jit_names *names)
{
    const struct jit_source *source = &names->perf_map;
    if (source->first_time > names->end_time + TIME_TOLERANCE)
        return JIT_UNDECIDED; // it is the next program's
    if (names->user_wants_map || !jit_attach_has_asked(names->jvm))
        return source->first_time && source->first_time <= names->end_time ? JIT_KEEP
                                                                           : JIT_UNDECIDED;
    return source->has_stale_bytes ? JIT_UNDECIDED : JIT_DELETE;
}

// Claims its map, or a new file that has replaced it.
static void claim_perf_map(struct jit_names *names)
{
    if (names->directory < 0)
        return;
    struct jit_file *file = jit_tracker_claim(names->watch->tracker, names->directory,
                                              names->inner_pid, names->perf_map.file);
    if (!file) {
        if (errno != ENOENT && errno != EBUSY)
            names->refusal = describe_failure(errno);
        return;
    }
    names->refusal = find_refusal(names, jit_file_descriptor(file));
    if (names->refusal) {
        jit_file_release(file, 0, JIT_UNDECIDED);
        return;
    }
    jit_source_read(&names->perf_map, true);
    jit_source_close(&names->perf_map, names->end_time, choose_cleanup(names));
    names->perf_map = make_source(names, file, &jitmap_perf_map);
}

static void read_files(struct jit_names *names, bool is_last)
{
    claim_perf_map(names);
    jit_source_read(&names->perf_map, is_last);
    vector_for_each (dump, &names->dumps)
        jit_source_read(&dump->source, is_last);
}

// Finds its /tmp and the pid that it knows itself by. If it has exited, the old values stay.
static void search(struct jit_names *names)
{
    names->search_time = clock_now() + SEARCH_PAUSE;
    CLEANUP(status_deinit) struct status status;
    if (status_init(&status, names->pid)) {
        names->inner_pid = status.inner_pid;
        names->knows_inner_pid = true;
    }
    struct file_access *present = status_file_access(names->pid, names->present_access);
    if (present) {
        file_access_release(names->present_access);
        names->present_access = present;
    }
    if (present || names->directory < 0) {
        close_indirect(&names->directory);
        names->directory = file_access_open_directory(names->present_access, "/tmp");
    }
    read_files(names, false);
}

static void activate(struct jit_names *names)
{
    if (names->is_active)
        return;
    names->is_active = true;
    LIST_INSERT_HEAD(&names->watch->active, names, link);
    if (!names->map)
        names->map = must_have(jitmap_create());
    if (!names->access)
        names->access = file_access_retain(process_first_access(names->process));
    names->present_access = file_access_retain(names->access);
    search(names);
}

// ---- Jitdump files ----

static void follow_dump(struct jit_names *names, const struct mapping *mapping)
{
    vector_for_each (dump, &names->dumps)
        if (dump->inode == mapping->inode)
            return;
    if (names->dumps.count == MAX_DUMPS)
        return;
    activate(names);
    // An inherited file describes the parent, not this process.
    pid_t writer = strtol(text_base_name(mapping->path) + strlen("jit-"), NULL, 10);
    if (names->knows_inner_pid && writer != names->inner_pid)
        return;
    struct dump dump = {.inode = mapping->inode};
    AUTO_CLOSE int descriptor = jit_source_open_dump(names->pid, names->present_access, mapping);
    const char *refusal =
        descriptor < 0 ? describe_failure(errno) : find_refusal(names, descriptor);
    if (refusal) {
        dump.path = must_duplicate(mapping->path);
        dump.refusal = must_duplicate(refusal);
        names->has_added_notes = false;
    } else {
        struct jit_file *file =
            jit_tracker_follow(names->watch->tracker, take_descriptor(&descriptor));
        dump.source = make_source(names, file, &jitmap_jitdump);
    }
    vector_push(&names->dumps, dump);
    read_files(names, false);
}

// ---- The end ----

static void add_notes(struct jit_names *names)
{
    if (names->has_added_notes)
        return;
    names->has_added_notes = true;
    struct jit_notes *notes = &names->watch->notes;
    vector_for_each (dump, &names->dumps)
        if (dump->refusal)
            jit_notes_refuse(notes, dump->path, dump->refusal);
    const char *refusal = names->perf_map.is_too_large ? "it is larger than 2 GiB" : names->refusal;
    if (refusal) {
        AUTO_FREE char *path = must_format("/tmp/perf-%d.map", names->inner_pid);
        jit_notes_refuse(notes, path, refusal);
    }
    if (names->perf_map.first_time)
        notes->has_asked_jvm |= jit_attach_has_asked(names->jvm);
    if (refusal || (names->map && !jitmap_is_empty(names->map)))
        return;
    if (names->interpreter_samples >= SAMPLES_TO_ADVISE)
        notes->unnamed |= RUNTIME_BIT(names->interpreter);
    // A runtime that is read from its memory leaves a few frames unnamed, which is no matter.
    if (names->unnamed_samples >= MAX(SAMPLES_TO_ADVISE, names->script_samples / 10)) {
        // CPython makes no code unless it also names it.
        unsigned candidates = names->runtimes & ~RUNTIME_BIT(RUNTIME_PYTHON) &
                              ~(has_jvm(names) && !names->is_read ? 0 : RUNTIME_BIT(RUNTIME_JVM));
        // The advice for an interpreter is for when none of its functions is shown.
        candidates = candidates ?: RUNTIME_BIT(RUNTIME_UNKNOWN);
        for (enum runtime_id runtime = 0; runtime < RUNTIME_COUNT; runtime++)
            if (!names->script_samples || !runtime_interprets(runtime))
                notes->unnamed |= candidates & RUNTIME_BIT(runtime);
    }
}

// ---- For one address space ----

struct jit_names *jit_names_create(struct jit_watch *watch, struct process *process,
                                   const struct jit_names *parent, uint64_t start_time)
{
    struct jit_names *names = must_allocate(1, sizeof *names);
    names->watch = watch;
    names->directory = -1;
    names->process = process;
    names->pid = names->inner_pid = process->pid;
    names->start_time = start_time;
    names->access = file_access_retain(parent ? parent->present_access : NULL);
    // A JVM's threads do not survive a fork.
    names->runtimes = parent ? parent->runtimes & ~RUNTIME_BIT(RUNTIME_JVM) : 0;
    if (parent && parent->map)
        names->map = must_have(jitmap_fork(parent->map, start_time));
    return names;
}

void jit_names_destroy(struct jit_names *names)
{
    if (names->is_active)
        LIST_REMOVE(names, link);
    jit_source_close(&names->perf_map, names->end_time, choose_cleanup(names));
    vector_for_each (dump, &names->dumps) {
        jit_source_close(&dump->source, 0, JIT_UNDECIDED);
        free(dump->path);
        free(dump->refusal);
    }
    vector_deinit(&names->dumps);
    jit_attach_destroy(names->jvm);
    close_indirect(&names->directory);
    jitmap_destroy(names->map);
    snapshots_deinit(&names->snapshots);
    file_access_release(names->access);
    file_access_release(names->present_access);
    free(names);
}

static void note_runtime(struct jit_names *names, enum runtime_id runtime)
{
    if (runtime == RUNTIME_UNKNOWN || names->runtimes & RUNTIME_BIT(runtime))
        return;
    names->runtimes |= RUNTIME_BIT(runtime);
    names->perf_map.is_rewritten = has_jvm(names);
    AUTO_FREE char *settings = runtime == RUNTIME_JVM ? status_settings(names->pid) : NULL;
    if (settings)
        names->user_wants_map =
            strstr(settings, "DumpPerfMapAtExit") || strstr(settings, "libperfmap");
}

void jit_names_note_mapping(struct jit_names *names, const struct mapping *mapping,
                            bool is_generated)
{
    if (mapping->inode && !fnmatch("jit-*.dump*", text_base_name(mapping->path), 0))
        follow_dump(names, mapping);
    else if (is_generated)
        activate(names);
    else
        note_runtime(names, runtime_of_file(mapping->path));
}

void jit_names_note_replaced(struct jit_names *names, uint64_t start, uint64_t end, uint64_t time)
{
    snapshots_forget(&names->snapshots, start, end, UINT64_MAX);
    // A JVM maps over its code cache only to grow it, and its lines are dated back to before that.
    if (!names->map || has_jvm(names))
        return;
    // We hear of new memory only when it becomes executable, and its functions may be listed by
    // then. The old memory is known to have lasted only as long as the samples in generated code.
    uint64_t ended = MAX(time - MIN(time, LISTING_LEAD), MIN(time, names->sample_time + 1));
    if (jitmap_end_range(names->map, start, end, ended))
        must_have(NULL);
    // A timeline prunes the map only once it has names.
    if (jitmap_is_empty(names->map) && time > RANGE_END_LIFETIME)
        jitmap_forget_before(names->map, time - RANGE_END_LIFETIME);
}

static void prepare_attach(struct jit_names *names)
{
    names->has_prepared_attach = true;
    names->user_wants_map |= names->perf_map.first_time != 0;
    // A request would overwrite the map that an agent is keeping.
    if (!jit_source_is_held_open(&names->perf_map))
        names->jvm = jit_attach_create(names->pid, names->inner_pid, names->present_access,
                                       names->directory);
}

void jit_names_note_sample(struct jit_names *names, bool is_named, uint64_t time)
{
    activate(names);
    names->has_added_notes = false;
    names->unnamed_samples += !is_named;
    names->sample_time = MAX(names->sample_time, time);
    if (!is_named && !names->perf_map.file && !names->jvm && time > names->search_time)
        search(names);
    if (has_jvm(names) && !names->is_read && !names->has_prepared_attach &&
        !names->watch->leaves_runtimes_alone && names->directory >= 0)
        prepare_attach(names);
    if (names->jvm && !names->is_read)
        jit_attach_note_sample(names->jvm, is_named);
}

void jit_names_note_script_sample(struct jit_names *names)
{
    names->script_samples++;
}

void jit_names_note_read(struct jit_names *names)
{
    names->is_read = true;
}

void jit_names_note_runtime_sample(struct jit_names *names, enum runtime_id runtime)
{
    if (!runtime_interprets(runtime))
        return;
    names->interpreter = runtime;
    names->has_added_notes = false;
    if (++names->interpreter_samples == SAMPLES_TO_ADVISE)
        activate(names);
}

void jit_names_finish(struct jit_names *names, uint64_t time)
{
    names->end_time = time;
    if (!names->map)
        return;
    activate(names);
    read_files(names, true);
    add_notes(names);
}

struct jitmap *jit_names_map(const struct jit_names *names)
{
    return jitmap_is_empty(names->map) ? NULL : names->map;
}

const struct jitmap_function *jit_names_find(const struct jit_names *names, uint64_t address,
                                             uint64_t time, uint64_t *until)
{
    *until = UINT64_MAX;
    return jit_names_map(names) ? jitmap_find(names->map, address, time, until) : NULL;
}

size_t jit_names_read_code(struct jit_names *names, uint64_t address, uint64_t time, void *bytes,
                           size_t size, uint64_t *until)
{
    struct snapshot_window window = {.time = time};
    const struct jitmap_function *function = jit_names_find(names, address, time, &window.until);
    if (!function || function->time > time)
        window.until = UINT64_MAX;
    else
        window.from = function->time;
    *until = window.until;

    // Memory is preferred to a jitdump's copy, which its runtime may have patched since.
    size_t done =
        snapshots_read(&names->snapshots, &names->process->memory, address, bytes, size, &window);
    if (!done && function && function->code) {
        done = MIN(size, function->start + function->size - address);
        memcpy(bytes, (const uint8_t *)function->code + (address - function->start), done);
    }
    return done;
}

// ---- For all of them ----

void jit_names_update_all(struct jit_watch *watch)
{
    jit_tracker_update(watch->tracker);
    for (struct jit_names *each = LIST_FIRST(&watch->active); each; each = LIST_NEXT(each, link))
        read_files(each, false);
}

// Some runtimes also list what cannot be sampled, as V8 does its bytecode. A JVM does not, and an
// end would hide its later lines, which are dated back.
static void end_names_outside_code(struct jit_names *names, uint64_t time)
{
    if (jitmap_is_empty(names->map) || names->process->is_stale || has_jvm(names))
        return;
    uint64_t end = UINT64_MAX;
    vector_for_each (region, &names->process->space.regions) {
        if (jitmap_end_range(names->map, region->end, end, time))
            must_have(NULL);
        end = region->start;
    }
    if (jitmap_end_range(names->map, 0, end, time))
        must_have(NULL);
}

void jit_names_forget_all(struct jit_watch *watch, uint64_t time)
{
    for (struct jit_names *each = LIST_FIRST(&watch->active); each; each = LIST_NEXT(each, link)) {
        end_names_outside_code(each, time - 1);
        jitmap_forget_before(each->map, time);
        snapshots_forget(&each->snapshots, 0, UINT64_MAX, time);
    }
}

void jit_names_add_notes_all(struct jit_watch *watch)
{
    for (struct jit_names *each = LIST_FIRST(&watch->active); each; each = LIST_NEXT(each, link))
        add_notes(each);
}

void jit_names_finish_all(struct jit_watch *watch)
{
    for (struct jit_names *each = LIST_FIRST(&watch->active); each; each = LIST_NEXT(each, link))
        if (each->jvm)
            jit_attach_request_last(each->jvm);
    for (struct jit_names *each = LIST_FIRST(&watch->active); each; each = LIST_NEXT(each, link)) {
        if (each->jvm)
            jit_attach_wait(each->jvm);
        jit_tracker_update(watch->tracker);
        read_files(each, false);
    }
}
