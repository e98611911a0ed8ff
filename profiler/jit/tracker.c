#include "jit/tracker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/file_access.h"
#include "base/map.h"
#include "base/thread.h"
#include "jit/listener.h"

// How long a map stays open for its first claim, and for the next one.
#define FIRST_CLAIM_TIMEOUT (10 * SECOND)
#define NEXT_CLAIM_TIMEOUT SECOND

// Anyone can make maps appear. Past this many, a map is opened only when it is claimed.
#define MAX_UNCLAIMED 128

struct jit_file {
    struct jit_tracker *tracker;
    pid_t pid;            // its key in the tracker's `maps`; 0 if it is not there
    int directory, watch; // either may be -1
    char name[32];
    ino_t inode;
    struct jit_tail tail;
    atomic_bool has_news;
    bool is_claimed;
    enum jit_cleanup cleanup;
    uint64_t closing_time; // while it is among the unclaimed
};

struct jit_tracker {
    struct jit_listener listener;
    int directory;        // our own /tmp
    struct stat identity; // of that

    pthread_mutex_t lock; // over the rest, and over all in a file that is not atomic
    struct map maps;      // of `directory`, by pid. A closed one still tells how long it was.
    struct map watched;   // files, by watch
    struct map unclaimed; // open files, by their address
    struct jit_write_time next_event; // the first that has not been handled
    size_t maps_in_place;             // when they were last counted
};

// The pid in the name of a perf map; otherwise 0.
static pid_t pid_in(const char *name)
{
    pid_t pid = strncmp(name, "perf-", 5) ? 0 : strtol(name + 5, NULL, 10);
    AUTO_FREE char *expected = pid > 0 ? must_format("perf-%d.map", pid) : NULL;
    return expected && !strcmp(name, expected) ? pid : 0;
}

static int add_watch(const struct jit_tracker *tracker, int descriptor, uint32_t events)
{
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", descriptor);
    return inotify_add_watch(tracker->listener.events, path, events | IN_MASK_CREATE);
}

// ---- Files ----

static void look(struct jit_file *file)
{
    // A file without a watch raises no events, so only the last look bounds the time of a write.
    bool is_polled = file->watch < 0 && file->tail.look_time;
    jit_tail_look(&file->tail, is_polled ? (struct jit_write_time){0} : file->tracker->next_event);
    file->has_news = true;
}

static void await_claim(struct jit_file *file, uint64_t timeout)
{
    file->closing_time = clock_now() + timeout;
    map_put_pointer(&file->tracker->unclaimed, (uintptr_t)file, file);
}

static struct jit_file *create_file(struct jit_tracker *tracker, int directory)
{
    struct jit_file *file = must_allocate(1, sizeof *file);
    file->tracker = tracker;
    file->directory = directory;
    return file;
}

static void open_file(struct jit_file *file, int descriptor)
{
    struct jit_tracker *tracker = file->tracker;
    file->tail.descriptor = descriptor;
    file->watch = add_watch(tracker, descriptor, IN_MODIFY);
    if (file->watch >= 0)
        map_put_pointer(&tracker->watched, file->watch, file);
    look(file);
}

// Whether the map's name still leads to it.
static bool is_in_place(const struct jit_file *file, struct stat *entry)
{
    return !fstatat(file->directory, file->name, entry, AT_SYMLINK_NOFOLLOW) &&
           entry->st_ino == file->inode;
}

// Closes the file, and deletes it if it is to be. Returns whether it is still in its directory.
static bool close_file(struct jit_file *file)
{
    bool remains = is_in_place(file, &(struct stat){0}) &&
                   (file->cleanup != JIT_DELETE || unlinkat(file->directory, file->name, 0));
    if (file->watch >= 0) {
        inotify_rm_watch(file->tracker->listener.events, file->watch);
        map_remove(&file->tracker->watched, file->watch);
    }
    file->watch = -1;
    file->cleanup = JIT_UNDECIDED;
    map_remove(&file->tracker->unclaimed, (uintptr_t)file);
    jit_tail_close(&file->tail);
    return remains;
}

static void free_file(struct jit_file *file)
{
    close_file(file);
    jit_tail_deinit(&file->tail);
    free(file);
}

// Takes the file out of `maps`, and frees it unless it is claimed.
static void drop_file(struct jit_file *file)
{
    if (file->pid)
        map_remove(&file->tracker->maps, file->pid);
    file->pid = 0;
    if (!file->is_claimed)
        free_file(file);
}

// The open file for the map that has this name now. `file` is null, or the last that had it; if it
// is open, it still serves after it has been deleted.
static struct jit_file *open_map(struct jit_tracker *tracker, int directory, pid_t pid,
                                 struct jit_file *file)
{
    char name[sizeof file->name];
    snprintf(name, sizeof name, "perf-%d.map", pid);
    struct stat entry;
    // Our own opening raises an event too, and must not lead to another.
    if (file && file->tail.descriptor >= 0 &&
        (fstatat(directory, name, &entry, AT_SYMLINK_NOFOLLOW) || entry.st_ino == file->inode))
        return file;

    AUTO_CLOSE int descriptor = file_access_open_in(file_access_own(), directory, name);
    if (descriptor < 0 || fstat(descriptor, &entry))
        return NULL;
    if (!file || file->inode != entry.st_ino) {
        if (file)
            drop_file(file);
        file = create_file(tracker, directory);
        file->inode = entry.st_ino;
        memcpy(file->name, name, sizeof name);
    }
    if (directory == tracker->directory) {
        file->pid = pid;
        map_put_pointer(&tracker->maps, pid, file);
    }
    open_file(file, take_descriptor(&descriptor));
    await_claim(file, FIRST_CLAIM_TIMEOUT);
    return file;
}

// Notes the size of each map that is there already, so that what is appended can be told apart.
static void scan_directory(struct jit_tracker *tracker)
{
    DIR *listing = opendir("/tmp");
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = pid_in(entry->d_name);
        struct jit_file *file = pid ? open_map(tracker, tracker->directory, pid, NULL) : NULL;
        if (file)
            close_file(file);
    }
    closedir(listing);
}

// ---- Events ----

// Whether a closed map has not changed, and has no process to write it.
static bool is_abandoned(const struct jit_file *file)
{
    struct stat entry;
    return kill(file->pid, 0) && errno == ESRCH && is_in_place(file, &entry) &&
           (uint64_t)entry.st_size == file->tail.size;
}

static void handle_entry(struct jit_tracker *tracker, pid_t pid, uint32_t mask)
{
    struct jit_file *file = map_get_pointer(&tracker->maps, pid);
    bool is_closed = file && file->tail.descriptor < 0;
    if (mask & (IN_DELETE | IN_MOVED_FROM)) {
        if (is_closed)
            drop_file(file);
    } else if (tracker->unclaimed.count < MAX_UNCLAIMED && !(is_closed && is_abandoned(file))) {
        open_map(tracker, tracker->directory, pid, file);
    }
}

// Returns whether it was about a map, as most of those from /tmp are not.
static bool handle_event(struct jit_tracker *tracker, const struct inotify_event *event)
{
    struct jit_file *file = map_get_pointer(&tracker->watched, event->wd);
    if (file) {
        look(file);
    } else if (event->len && pid_in(event->name)) {
        handle_entry(tracker, pid_in(event->name), event->mask);
    } else if (event->mask & IN_Q_OVERFLOW) {
        map_for_each (entry, &tracker->watched)
            look(entry->pointer);
    } else {
        return false;
    }
    return true;
}

static bool handle_events(void *context, struct jit_write_time first)
{
    struct jit_tracker *tracker = context;
    LOCK(&tracker->lock);
    _Alignas(struct inotify_event) char events[16384];
    uint64_t now = clock_now();
    ssize_t size = read(tracker->listener.events, events, sizeof events);
    // An event without a name is about a watched file. Writes in a row to it make only one.
    first.is_exact &= size == sizeof(struct inotify_event);
    if (first.earliest > tracker->next_event.earliest)
        tracker->next_event = first;
    bool matters = false;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        at += sizeof *event + event->len;
        matters |= handle_event(tracker, event);
    }
    if (size < (ssize_t)(sizeof events - sizeof(struct inotify_event) - NAME_MAX))
        tracker->next_event = (struct jit_write_time){.earliest = now};
    return matters;
}

// ---- For the walking thread ----

static void free_tracker(struct jit_tracker *tracker)
{
    map_for_each (entry, &tracker->maps)
        free_file(entry->pointer);
    map_deinit(&tracker->maps);
    map_deinit(&tracker->watched);
    map_deinit(&tracker->unclaimed);
    close_indirect(&tracker->directory);
    close_indirect(&tracker->listener.events);
    free(tracker);
}

struct jit_tracker *jit_tracker_create(bool is_rate_low, struct error *error)
{
    struct jit_tracker *tracker = must_allocate(1, sizeof *tracker);
    pthread_mutex_init(&tracker->lock, NULL);
    tracker->next_event.earliest = clock_now();
    tracker->listener.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    tracker->listener.handle = handle_events;
    tracker->listener.context = tracker;
    tracker->directory = file_access_open_directory(file_access_own(), "/tmp");
    fstat(tracker->directory, &tracker->identity);
    if (!jit_listener_start(&tracker->listener, error)) {
        free_tracker(tracker);
        return NULL;
    }
    LOCK(&tracker->lock);
    scan_directory(tracker);
    add_watch(tracker, tracker->directory,
              IN_CREATE | IN_MOVE | (is_rate_low ? 0 : IN_OPEN | IN_DELETE));
    return tracker;
}

void jit_tracker_destroy(struct jit_tracker *tracker)
{
    jit_listener_stop(&tracker->listener);
    free_tracker(tracker);
}

// No event tells of a deletion at a low rate, or if events were lost.
static void drop_deleted(struct jit_tracker *tracker)
{
    VECTOR(struct jit_file *) deleted = {0};
    map_for_each (entry, &tracker->maps) {
        struct jit_file *file = entry->pointer;
        if (file->tail.descriptor < 0 && !is_in_place(file, &(struct stat){0}))
            vector_push(&deleted, file);
    }
    vector_for_each (file, &deleted)
        drop_file(*file);
    vector_deinit(&deleted);
    tracker->maps_in_place = tracker->maps.count;
}

void jit_tracker_update(struct jit_tracker *tracker)
{
    handle_events(tracker, (struct jit_write_time){0});
    LOCK(&tracker->lock);
    for (struct map_entry *entry = NULL; (entry = map_next(&tracker->unclaimed, entry));) {
        struct jit_file *file = entry->pointer;
        if (file->closing_time >= clock_now())
            continue;
        if (!close_file(file))
            drop_file(file);
        entry = NULL; // the map has changed
    }
    if (tracker->maps.count > 2 * tracker->maps_in_place)
        drop_deleted(tracker);
}

struct jit_file *jit_tracker_claim(struct jit_tracker *tracker, int directory, pid_t pid,
                                   struct jit_file *current)
{
    struct stat given;
    bool is_own = !fstat(directory, &given) && given.st_dev == tracker->identity.st_dev &&
                  given.st_ino == tracker->identity.st_ino;
    LOCK(&tracker->lock);
    struct jit_file *file =
        is_own ? open_map(tracker, tracker->directory, pid, map_get_pointer(&tracker->maps, pid))
               : open_map(tracker, directory, pid, current);
    if (file && file->is_claimed) {
        errno = EBUSY;
        return NULL;
    }
    if (file) {
        map_remove(&file->tracker->unclaimed, (uintptr_t)file);
        file->has_news = file->is_claimed = true;
    }
    return file;
}

struct jit_file *jit_tracker_follow(struct jit_tracker *tracker, int descriptor)
{
    LOCK(&tracker->lock);
    struct jit_file *file = create_file(tracker, -1);
    file->is_claimed = true;
    open_file(file, descriptor);
    return file;
}

int jit_file_descriptor(const struct jit_file *file)
{
    return file->tail.descriptor;
}

bool jit_file_take(struct jit_file *file, bool must_look, struct jit_piece *piece)
{
    if (!file->has_news && file->watch >= 0 && !must_look)
        return false;
    LOCK(&file->tracker->lock);
    if (!file->has_news || must_look)
        look(file);
    bool has_piece = jit_tail_take(&file->tail, piece);
    file->has_news = has_piece;
    return has_piece;
}

void jit_file_release(struct jit_file *file, uint64_t time, enum jit_cleanup cleanup)
{
    LOCK(&file->tracker->lock);
    file->is_claimed = false;
    file->cleanup = MAX(file->cleanup, cleanup);
    jit_tail_rewind(&file->tail, time);
    if (file->pid && (file->tail.pieces.count || file->cleanup == JIT_DELETE))
        await_claim(file, NEXT_CLAIM_TIMEOUT);
    else if (!file->pid || !close_file(file))
        drop_file(file);
}
