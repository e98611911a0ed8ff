#include "process/jit_names.h"

#include <fcntl.h>
#include <sys/queue.h>

#include "base/clock.h"

struct jit_watch {
    LIST_HEAD(, jit_names) active;
    uint64_t rejected;
};

struct jit_names {
    struct jit_watch *watch;
    LIST_ENTRY(jit_names) link;
    pid_t pid;
    struct viewpoint *viewpoint;
    struct jitmap *map;
    struct jitmap_reader *reader;
    int descriptor;
};

struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, struct error *error)
{
    (void)leaves_runtimes_alone, (void)error;
    return must_allocate(1, sizeof(struct jit_watch));
}

void jit_watch_destroy(struct jit_watch *watch)
{
    free(watch);
}

char **jit_watch_environment(struct jit_watch *watch, char *const *command)
{
    (void)watch, (void)command;
    return environ;
}

static void poll_map(struct jit_names *names)
{
    char bytes[16384];
    if (names->descriptor < 0) {
        snprintf(bytes, sizeof bytes, "/tmp/perf-%d.map", names->pid);
        names->descriptor = viewpoint_open(names->viewpoint, bytes, O_NOFOLLOW);
    }
    uint64_t before = jitmap_reader_rejected(names->reader);
    for (ssize_t size; (size = read(names->descriptor, bytes, sizeof bytes)) > 0;)
        jitmap_read(names->reader, bytes, size, clock_now());
    names->watch->rejected += jitmap_reader_rejected(names->reader) - before;
}

void jit_watch_update(struct jit_watch *watch)
{
    for (struct jit_names *names = LIST_FIRST(&watch->active); names;
         names = LIST_NEXT(names, link))
        poll_map(names);
}

void jit_watch_finish(struct jit_watch *watch)
{
    jit_watch_update(watch);
}

uint64_t jit_watch_rejected(const struct jit_watch *watch)
{
    return watch->rejected;
}

void jit_watch_notes(const struct jit_watch *watch, void (*note)(void *context, const char *text),
                     void *context)
{
    (void)watch, (void)note, (void)context;
}

struct jit_names *jit_names_create(struct jit_watch *watch, pid_t pid, uint64_t start_time,
                                   struct viewpoint *viewpoint)
{
    (void)start_time;
    struct jit_names *names = must_allocate(1, sizeof *names);
    *names = (struct jit_names){
        .watch = watch, .pid = pid, .viewpoint = viewpoint_retain(viewpoint), .descriptor = -1};
    return names;
}

static void activate(struct jit_names *names, struct jitmap *map)
{
    names->map = must_have(map);
    names->reader = must_have(jitmap_reader_create(map, JITMAP_PERF_MAP));
    LIST_INSERT_HEAD(&names->watch->active, names, link);
    poll_map(names);
}

struct jit_names *jit_names_fork(struct jit_names *parent, pid_t pid, uint64_t time)
{
    struct jit_names *names = jit_names_create(parent->watch, pid, time, parent->viewpoint);
    if (parent->map)
        activate(names, jitmap_fork(parent->map, time));
    return names;
}

void jit_names_destroy(struct jit_names *names)
{
    if (!names)
        return;
    if (names->map)
        LIST_REMOVE(names, link);
    close_indirect(&names->descriptor);
    jitmap_reader_destroy(names->reader);
    jitmap_destroy(names->map);
    viewpoint_release(names->viewpoint);
    free(names);
}

void jit_names_note_mapping(struct jit_names *names, const struct mapping *mapping,
                            bool is_generated, uint64_t time)
{
    (void)mapping, (void)time;
    if (is_generated && !names->map)
        activate(names, jitmap_create());
}

void jit_names_note_replaced(struct jit_names *names, uint64_t start, uint64_t end, uint64_t time)
{
    if (names->map)
        jitmap_end_range(names->map, start, end, time);
}

void jit_names_note_sample(struct jit_names *names, bool is_named, uint64_t time)
{
    (void)names, (void)is_named, (void)time;
}

void jit_names_finish(struct jit_names *names, uint64_t time)
{
    (void)time;
    if (names->map)
        poll_map(names);
}

struct jitmap *jit_names_map(const struct jit_names *names)
{
    return jitmap_is_empty(names->map) ? NULL : names->map;
}
