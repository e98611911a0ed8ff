#include "jit/names.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "jit/jvm.h"
#include "jit/snapshot.h"
#include "jit/source.h"
#include "process/status.h"

enum {
    MAX_DUMPS = 8,         // for one address space
    SAMPLES_TO_ADVISE = 5, // fewer may be a stray trampoline
};

// A process with unnamed code and no map may have changed its /tmp or its user, unannounced.
#define SEARCH_PAUSE (250 * MILLISECOND)

// How far the time of a write can be overestimated.
#define TIME_TOLERANCE (10 * MILLISECOND)

// How long before its memory becomes executable a function may be listed.
#define LISTING_LEAD (20 * MILLISECOND)

// How long the ends of ranges are kept for lines that may yet come.
#define NAMELESS_MEMORY (120 * SECOND)

struct dump {
    ino_t inode;
    struct jit_source source;
};

struct jit_names {
    struct jit_watch *watch;
    pid_t pid, inner_pid;
    uint64_t start_time, end_time;
    struct file_access *access;
    struct target_memory *memory;
    struct snapshots snapshots;
    unsigned runtimes;
    enum jit_asker jvm_asker;
    enum runtime_id interpreter; // that has been sampled
    uint64_t interpreter_samples;
    struct jitmap *map; // null unless it has generated code, of its own or inherited

    // The rest is set once it has made or run such code itself.
    bool is_active, knows_inner_pid;
    LIST_ENTRY(jit_names) link;
    struct file_access *present_access;
    struct jit_directory *directory;
    uint64_t directory_revision, search_time;
    struct jit_source perf_map;
    VECTOR(struct dump) dumps;
    const char *objection; // to its perf map
    struct jit_jvm *jvm;
    uint64_t unnamed_samples, sample_time;
    bool has_met_jvm, is_concluded;
};

static bool has_jvm(const struct jit_names *names)
{
    // OpenJ9 has a libjvm.so too.
    return names->runtimes & RUNTIME_BIT(RUNTIME_JVM) &&
           !(names->runtimes & RUNTIME_BIT(RUNTIME_OPENJ9));
}

static struct jit_source make_source(struct jit_names *names, struct jit_file *file,
                                     enum jitmap_format format)
{
    return (struct jit_source){
        .file = file,
        .map = names->map,
        .format = format,
        .pid = names->pid,
        .start_time = names->start_time,
        .is_rewritten = format == JITMAP_PERF_MAP && has_jvm(names),
    };
}

// A process may have opened the file before or after a change of user.
static const char *objection_to(const struct jit_names *names, int descriptor)
{
    return jit_source_objection(descriptor, names->access)
               ? jit_source_objection(descriptor, names->present_access)
               : NULL;
}

static const char *describe_failure(int number)
{
    return number == ELOOP    ? "it is a symbolic link"
           : number == EINVAL ? "it is not a regular file"
                              : strerror(number);
}

// ---- The perf map ----

static bool was_jvm_asked(const struct jit_names *names)
{
    return names->jvm && jit_jvm_was_asked(names->jvm);
}

static enum jit_verdict judge_perf_map(const struct jit_names *names)
{
    const struct jit_source *source = &names->perf_map;
    if (source->first_time > names->end_time + TIME_TOLERANCE)
        return JIT_NO_VERDICT; // it is the next program's
    if (names->jvm_asker == JIT_ASKED_BY_USER ||
        (names->jvm_asker == JIT_ASKED_BY_NOBODY && !was_jvm_asked(names)))
        return source->first_time && source->first_time <= names->end_time ? JIT_WANTED
                                                                           : JIT_NO_VERDICT;
    return source->has_stale_bytes ? JIT_NO_VERDICT : JIT_LITTER;
}

static void close_perf_map(struct jit_names *names)
{
    if (names->perf_map.file)
        jit_source_close(&names->perf_map, names->end_time, judge_perf_map(names));
}

// Takes up its map, or a new file that has replaced it.
static void claim_perf_map(struct jit_names *names)
{
    if (!names->directory)
        return;
    names->directory_revision = jit_directory_revision(names->directory);
    struct jit_file *file = jit_directory_claim(names->directory, names->inner_pid);
    if (!file) {
        if (errno != ENOENT && errno != EBUSY)
            names->objection = describe_failure(errno);
        return;
    }
    names->objection = objection_to(names, jit_file_descriptor(file));
    if (names->objection) {
        jit_file_release(file, 0, JIT_NO_VERDICT);
        return;
    }
    names->watch->rejected += jit_source_read_last(&names->perf_map);
    close_perf_map(names);
    names->perf_map = make_source(names, file, JITMAP_PERF_MAP);
}

static void read_news(struct jit_names *names)
{
    if (names->directory && jit_directory_revision(names->directory) != names->directory_revision)
        claim_perf_map(names);
    names->watch->rejected += jit_source_read(&names->perf_map);
    vector_for_each (dump, &names->dumps)
        names->watch->rejected += jit_source_read(&dump->source);
}

// Finds its /tmp and the pid that it knows itself by. For one that is gone, what we knew must do.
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
    if (present || !names->directory) {
        jit_directory_leave(names->directory);
        names->directory = jit_directory_enter(
            names->watch->tracker, file_access_open_directory(names->present_access, "/tmp"));
    }
    claim_perf_map(names);
    read_news(names);
}

static void activate(struct jit_names *names)
{
    if (names->is_active)
        return;
    names->is_active = true;
    LIST_INSERT_HEAD(&names->watch->active, names, link);
    if (!names->map)
        names->map = must_have(jitmap_create());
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
    // One that it inherited goes on to describe its parent.
    pid_t writer = strtol(text_base_name(mapping->path) + strlen("jit-"), NULL, 10);
    if (names->knows_inner_pid && writer != names->inner_pid)
        return;
    struct dump dump = {.inode = mapping->inode};
    AUTO_CLOSE int descriptor = jit_source_open_dump(names->pid, names->present_access, mapping);
    const char *objection =
        descriptor < 0 ? describe_failure(errno) : objection_to(names, descriptor);
    if (objection) {
        jit_notes_refuse(&names->watch->notes, mapping->path, objection);
    } else {
        struct jit_file *file =
            jit_tracker_follow(names->watch->tracker, take_descriptor(&descriptor));
        dump.source = make_source(names, file, JITMAP_JITDUMP);
    }
    vector_push(&names->dumps, dump);
    read_news(names);
}

// ---- The end ----

// Adds what is to be said about this address space to the notes.
static void conclude(struct jit_names *names)
{
    if (names->is_concluded)
        return;
    names->is_concluded = true;
    struct jit_notes *notes = &names->watch->notes;
    const char *objection =
        names->perf_map.is_too_large ? "it is larger than 2 GiB" : names->objection;
    if (objection) {
        AUTO_FREE char *path = must_format("/tmp/perf-%d.map", names->inner_pid);
        jit_notes_refuse(notes, path, objection);
    }
    if (names->perf_map.first_time) {
        if (names->jvm_asker == JIT_ASKED_BY_US)
            notes->jvm_options = names->watch->launch.options;
        notes->has_asked_jvm |= was_jvm_asked(names);
    }
    if (objection || (names->map && !jitmap_is_empty(names->map)))
        return;
    if (names->interpreter_samples >= SAMPLES_TO_ADVISE)
        notes->unnamed |= RUNTIME_BIT(names->interpreter);
    if (names->unnamed_samples >= SAMPLES_TO_ADVISE) {
        // CPython makes no code unless it also names it.
        unsigned suspects = names->runtimes & ~RUNTIME_BIT(RUNTIME_PYTHON) &
                            ~(has_jvm(names) ? 0 : RUNTIME_BIT(RUNTIME_JVM));
        notes->unnamed |= suspects ? suspects : RUNTIME_BIT(RUNTIME_UNKNOWN);
    }
}

// ---- For one address space ----

struct jit_names *jit_names_create(struct jit_watch *watch, struct process *process,
                                   const struct jit_names *parent, uint64_t start_time)
{
    struct jit_names *names = must_allocate(1, sizeof *names);
    names->watch = watch;
    names->memory = &process->memory;
    names->pid = names->inner_pid = process->pid;
    names->start_time = start_time;
    names->access =
        file_access_retain(parent && parent->is_active ? parent->present_access : process->access);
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
    close_perf_map(names);
    vector_for_each (dump, &names->dumps)
        jit_source_close(&dump->source, 0, JIT_NO_VERDICT);
    vector_deinit(&names->dumps);
    jit_jvm_destroy(names->jvm);
    jit_directory_leave(names->directory);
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
    if (runtime == RUNTIME_JVM)
        names->jvm_asker = jit_jvm_asker(&names->watch->launch, names->pid);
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
    snapshots_forget(&names->snapshots, start, end);
    // A JVM maps over its code cache only to grow it, and its lines are dated back to before that.
    if (!names->map || has_jvm(names))
        return;
    // We hear of new memory only when it becomes executable, and its functions may be listed by
    // then. The old memory is known to have lasted only as long as the samples in generated code.
    uint64_t ended = MAX(time - MIN(time, LISTING_LEAD), MIN(time, names->sample_time + 1));
    if (jitmap_end_range(names->map, start, end, ended))
        must_have(NULL);
    // Nobody else sees a map without names, so nobody else keeps it small.
    if (jitmap_is_empty(names->map) && time > NAMELESS_MEMORY)
        jitmap_forget_before(names->map, time - NAMELESS_MEMORY);
}

static void meet_jvm(struct jit_names *names)
{
    names->has_met_jvm = true;
    if (names->perf_map.first_time && names->jvm_asker != JIT_ASKED_BY_US)
        names->jvm_asker = JIT_ASKED_BY_USER;
    // A request would overwrite the map that an agent is keeping.
    if (!jit_source_is_held_open(&names->perf_map))
        names->jvm = jit_jvm_create(names->pid, names->inner_pid, names->present_access,
                                    jit_directory_descriptor(names->directory));
}

void jit_names_note_sample(struct jit_names *names, bool is_named, uint64_t time)
{
    activate(names);
    names->unnamed_samples += !is_named;
    names->sample_time = MAX(names->sample_time, time);
    if (!is_named && !names->perf_map.file && !names->jvm && time > names->search_time)
        search(names);
    if (has_jvm(names) && !names->has_met_jvm && !names->watch->leaves_runtimes_alone &&
        names->directory)
        meet_jvm(names);
    if (names->jvm)
        jit_jvm_note_sample(names->jvm, is_named);
}

void jit_names_note_runtime_sample(struct jit_names *names, enum runtime_id runtime)
{
    if (!runtime_interprets(runtime))
        return;
    names->interpreter = runtime;
    if (++names->interpreter_samples == SAMPLES_TO_ADVISE)
        activate(names);
}

void jit_names_finish(struct jit_names *names, uint64_t time)
{
    names->end_time = time;
    if (!names->map && names->jvm_asker != JIT_ASKED_BY_US)
        return;
    activate(names);
    claim_perf_map(names);
    names->watch->rejected += jit_source_read_last(&names->perf_map);
    vector_for_each (dump, &names->dumps)
        names->watch->rejected += jit_source_read_last(&dump->source);
    conclude(names);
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
    size_t done = snapshots_read(&names->snapshots, names->memory, address, bytes, size, &window);
    if (!done && function && function->code) {
        done = MIN(size, function->start + function->size - address);
        memcpy(bytes, (const uint8_t *)function->code + (address - function->start), done);
    }
    return done;
}

// ---- For all of them ----

// NOLINTBEGIN(bugprone-macro-parentheses): `names` is a name being declared
#define for_each_active(names, watch)                                   \
    for (struct jit_names *names = LIST_FIRST(&(watch)->active); names; \
         names = LIST_NEXT(names, link))
// NOLINTEND(bugprone-macro-parentheses)

void jit_names_update_all(struct jit_watch *watch)
{
    jit_tracker_update(watch->tracker);
    for_each_active (names, watch) {
        read_news(names);
        snapshots_sweep(&names->snapshots, names->sample_time);
    }
}

void jit_names_finish_all(struct jit_watch *watch)
{
    for_each_active (names, watch)
        if (names->jvm)
            jit_jvm_request_last(names->jvm);
    for_each_active (names, watch) {
        if (names->jvm)
            jit_jvm_wait(names->jvm);
        claim_perf_map(names);
        if (names->perf_map.file)
            jit_file_look(names->perf_map.file);
    }
    jit_names_update_all(watch);
    for_each_active (names, watch)
        conclude(names);
}
