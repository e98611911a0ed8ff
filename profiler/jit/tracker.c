#include "jit/tracker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file_access.h"
#include "base/map.h"
#include "base/thread.h"
#include "jit/listener.h"

// How long a map stays open for its first claim, and for the next one.
#define FIRST_CLAIM_PATIENCE (10 * SECOND)
#define NEXT_CLAIM_PATIENCE (1 * SECOND)
#define SWEEP_PERIOD (250 * MILLISECOND)

// Anyone can make maps appear. Past this many, a map is opened only when it is claimed.
#define MAX_AWAITING 128

struct jit_file {
    struct jit_tracker *tracker;
    struct jit_directory *directory; // null unless it is listed there
    pid_t pid;
    ino_t inode;
    int watch; // or -1
    struct jit_tail tail;
    atomic_bool has_news;
    bool is_claimed;
    bool is_awaiting; // open because of an event, and not claimed since
    enum jit_verdict verdict;
    uint64_t closing_time;
    LIST_ENTRY(jit_file) link; // while it is open
};

struct jit_directory {
    struct jit_tracker *tracker;
    int descriptor, watch;
    dev_t device;
    ino_t inode;
    unsigned users;
    uint64_t leaving_time;
    struct map files; // by pid
    atomic_uint_fast64_t revision;
    LIST_ENTRY(jit_directory) link;
};

struct jit_tracker {
    pthread_mutex_t lock; // over everything here that is not atomic
    struct jit_listener *listener;
    LIST_HEAD(, jit_directory) directories;
    LIST_HEAD(, jit_file) open_files;
    struct map watched_files, watched_directories;
    unsigned awaiting_count;
    uint64_t sweep_time;
};

struct file_name {
    char text[32];
};

static struct file_name file_name(const char *format, int number)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, format, number);
    return name;
}

// The pid in the name of a perf map; otherwise 0.
static pid_t pid_in(const char *name)
{
    pid_t pid = strncmp(name, "perf-", 5) ? 0 : strtol(name + 5, NULL, 10);
    return pid > 0 && !strcmp(name, file_name("perf-%d.map", pid).text) ? pid : 0;
}

static int add_watch(struct jit_tracker *tracker, struct map *watched, void *item, int descriptor,
                     uint32_t events)
{
    int watch = jit_listener_watch(tracker->listener, descriptor, events);
    if (watch >= 0)
        map_put_pointer(watched, watch, item);
    jit_listener_set_has_files(tracker->listener, tracker->watched_files.count);
    return watch;
}

static void remove_watch(struct jit_tracker *tracker, struct map *watched, int watch)
{
    if (watch < 0)
        return;
    jit_listener_unwatch(tracker->listener, watch);
    map_remove(watched, watch);
    jit_listener_set_has_files(tracker->listener, tracker->watched_files.count);
}

// ---- Files ----

static void look(struct jit_file *file)
{
    // The listener hears nothing of a file without a watch. There the last look is all we know.
    bool is_unheard = file->watch < 0 && file->tail.look_time;
    jit_tail_look(&file->tail,
                  is_unheard ? (struct jit_quiet){0} : jit_listener_quiet(file->tracker->listener));
    file->has_news = true;
}

static struct jit_file *create_file(struct jit_tracker *tracker)
{
    struct jit_file *file = must_allocate(1, sizeof *file);
    file->tracker = tracker;
    file->watch = file->tail.descriptor = -1;
    return file;
}

static void open_file(struct jit_file *file, int descriptor)
{
    struct jit_tracker *tracker = file->tracker;
    file->tail.descriptor = descriptor;
    if (!file->directory || file->directory->watch >= 0)
        file->watch = add_watch(tracker, &tracker->watched_files, file, descriptor, IN_MODIFY);
    file->closing_time = clock_now() + FIRST_CLAIM_PATIENCE;
    LIST_INSERT_HEAD(&tracker->open_files, file, link);
    look(file);
}

static void set_awaiting(struct jit_file *file, bool is_awaiting)
{
    file->tracker->awaiting_count += is_awaiting - file->is_awaiting;
    file->is_awaiting = is_awaiting;
}

static void close_file(struct jit_file *file)
{
    if (file->tail.descriptor < 0)
        return;
    set_awaiting(file, false);
    remove_watch(file->tracker, &file->tracker->watched_files, file->watch);
    file->watch = -1;
    LIST_REMOVE(file, link);
    jit_tail_close(&file->tail);
}

static void free_file(struct jit_file *file)
{
    close_file(file);
    jit_tail_deinit(&file->tail);
    free(file);
}

// Takes the file off its directory's list, and frees it unless it is claimed.
static void drop_file(struct jit_file *file)
{
    if (file->directory)
        map_remove(&file->directory->files, file->pid);
    file->directory = NULL;
    if (!file->is_claimed)
        free_file(file);
}

// Returns whether the map is gone from its directory, by our hand or another.
static bool remove_if_litter(const struct jit_file *file)
{
    int directory = file->directory->descriptor;
    struct file_name name = file_name("perf-%d.map", file->pid);
    struct stat entry;
    if (fstatat(directory, name.text, &entry, AT_SYMLINK_NOFOLLOW) || entry.st_ino != file->inode)
        return true;
    if (file->verdict != JIT_LITTER)
        return false;
    return !unlinkat(directory, name.text, 0);
}

// Lets go of an open map that is not claimed.
static void retire_file(struct jit_file *file)
{
    if (remove_if_litter(file))
        drop_file(file);
    else
        close_file(file);
}

// ---- Directories ----

// The open file for the map that has this name now, or else for one that had it.
static struct jit_file *find_map(struct jit_directory *directory, pid_t pid)
{
    struct jit_file *file = map_get_pointer(&directory->files, pid);
    bool is_open = file && file->tail.descriptor >= 0;
    struct file_name name = file_name("perf-%d.map", pid);
    struct stat entry;
    // Our own opening raises an event too, and must not lead to another.
    if (is_open && (fstatat(directory->descriptor, name.text, &entry, AT_SYMLINK_NOFOLLOW) ||
                    entry.st_ino == file->inode))
        return file;

    AUTO_CLOSE int descriptor =
        file_access_open_in(file_access_own(), directory->descriptor, name.text);
    if (descriptor < 0 || fstat(descriptor, &entry))
        return NULL;
    if (!file || file->inode != entry.st_ino) {
        if (file)
            drop_file(file);
        file = create_file(directory->tracker);
        file->directory = directory;
        file->pid = pid;
        file->inode = entry.st_ino;
        map_put_pointer(&directory->files, pid, file);
    }
    open_file(file, take_descriptor(&descriptor));
    directory->revision++;
    return file;
}

// Notes how far each map there has come, so that what is appended later can be told apart.
static void take_stock(struct jit_directory *directory)
{
    DIR *listing = opendir(file_name("/proc/self/fd/%d", directory->descriptor).text);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = pid_in(entry->d_name);
        struct jit_file *file = pid ? find_map(directory, pid) : NULL;
        if (file)
            close_file(file);
    }
    closedir(listing);
}

static void destroy_directory(struct jit_directory *directory)
{
    map_for_each (entry, &directory->files) {
        struct jit_file *file = entry->pointer;
        if (file->tail.descriptor >= 0)
            remove_if_litter(file);
        free_file(file);
    }
    map_deinit(&directory->files);
    remove_watch(directory->tracker, &directory->tracker->watched_directories, directory->watch);
    LIST_REMOVE(directory, link);
    close(directory->descriptor);
    free(directory);
}

// ---- Events ----

// Whether a closed map that someone has opened is as we left it, and has no process to write it.
static bool is_abandoned(const struct jit_file *file, const char *name)
{
    struct stat entry;
    return kill(file->pid, 0) && errno == ESRCH &&
           !fstatat(file->directory->descriptor, name, &entry, AT_SYMLINK_NOFOLLOW) &&
           entry.st_ino == file->inode && (uint64_t)entry.st_size == file->tail.size;
}

static void handle_entry(struct jit_directory *directory, const struct inotify_event *event)
{
    pid_t pid = event->len ? pid_in(event->name) : 0;
    if (!pid)
        return;
    struct jit_file *file = map_get_pointer(&directory->files, pid);
    bool is_closed = file && file->tail.descriptor < 0;
    if (event->mask & (IN_DELETE | IN_MOVED_FROM)) {
        if (is_closed)
            drop_file(file);
    } else if (directory->tracker->awaiting_count >= MAX_AWAITING ||
               (is_closed && is_abandoned(file, event->name))) {
        directory->revision++;
    } else {
        ino_t open_inode = file && !is_closed ? file->inode : 0;
        file = find_map(directory, pid);
        if (file && file->inode != open_inode)
            set_awaiting(file, true);
    }
}

static void recover_from_overflow(struct jit_tracker *tracker)
{
    map_for_each (entry, &tracker->watched_files)
        look(entry->pointer);
    map_for_each (entry, &tracker->watched_directories)
        ((struct jit_directory *)entry->pointer)->revision++;
}

static void handle_event(void *context, const struct inotify_event *event)
{
    struct jit_tracker *tracker = context;
    struct jit_file *file = map_get_pointer(&tracker->watched_files, event->wd);
    struct jit_directory *directory = map_get_pointer(&tracker->watched_directories, event->wd);
    if (file)
        look(file);
    else if (directory)
        handle_entry(directory, event);
    else if (event->mask & IN_Q_OVERFLOW)
        recover_from_overflow(tracker);
}

// ---- For the walking thread ----

struct jit_tracker *jit_tracker_create(struct error *error)
{
    struct jit_tracker *tracker = must_allocate(1, sizeof *tracker);
    pthread_mutex_init(&tracker->lock, NULL);
    tracker->listener = jit_listener_create(&tracker->lock, handle_event, tracker, error);
    if (!tracker->listener) {
        free(tracker);
        return NULL;
    }
    return tracker;
}

void jit_tracker_destroy(struct jit_tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    while (!LIST_EMPTY(&tracker->directories))
        destroy_directory(LIST_FIRST(&tracker->directories));
    pthread_mutex_unlock(&tracker->lock);
    jit_listener_destroy(tracker->listener);
    map_deinit(&tracker->watched_files);
    map_deinit(&tracker->watched_directories);
    free(tracker);
}

void jit_tracker_update(struct jit_tracker *tracker)
{
    LOCK(&tracker->lock);
    jit_listener_catch_up(tracker->listener);
    uint64_t now = clock_now();
    if (now < tracker->sweep_time)
        return;
    tracker->sweep_time = now + SWEEP_PERIOD;
    for (struct jit_file *next, *file = LIST_FIRST(&tracker->open_files); file; file = next) {
        next = LIST_NEXT(file, link);
        if (!file->is_claimed && file->closing_time < now)
            retire_file(file);
    }
    for (struct jit_directory *next, *directory = LIST_FIRST(&tracker->directories); directory;
         directory = next) {
        next = LIST_NEXT(directory, link);
        if (!directory->users && directory->leaving_time + NEXT_CLAIM_PATIENCE < now)
            destroy_directory(directory);
    }
}

struct jit_directory *jit_directory_enter(struct jit_tracker *tracker, int descriptor)
{
    AUTO_CLOSE int handle = descriptor;
    struct stat identity;
    if (handle < 0 || fstat(handle, &identity))
        return NULL;
    LOCK(&tracker->lock);
    struct jit_directory *directory = LIST_FIRST(&tracker->directories);
    while (directory &&
           (directory->device != identity.st_dev || directory->inode != identity.st_ino))
        directory = LIST_NEXT(directory, link);
    if (!directory) {
        directory = must_allocate(1, sizeof *directory);
        directory->tracker = tracker;
        directory->watch = -1;
        directory->descriptor = take_descriptor(&handle);
        directory->device = identity.st_dev;
        directory->inode = identity.st_ino;
        LIST_INSERT_HEAD(&tracker->directories, directory, link);
        take_stock(directory);
        directory->watch =
            add_watch(tracker, &tracker->watched_directories, directory, directory->descriptor,
                      IN_CREATE | IN_OPEN | IN_MOVE | IN_DELETE);
    }
    directory->users++;
    return directory;
}

void jit_directory_leave(struct jit_directory *directory)
{
    if (directory && !--directory->users)
        directory->leaving_time = clock_now();
}

int jit_directory_descriptor(const struct jit_directory *directory)
{
    return directory->descriptor;
}

uint64_t jit_directory_revision(struct jit_directory *directory)
{
    return directory->watch < 0 ? ++directory->revision : directory->revision;
}

struct jit_file *jit_directory_claim(struct jit_directory *directory, pid_t pid)
{
    LOCK(&directory->tracker->lock);
    struct jit_file *file = find_map(directory, pid);
    if (file && file->is_claimed) {
        errno = EBUSY;
        return NULL;
    }
    if (file) {
        set_awaiting(file, false);
        file->has_news = file->is_claimed = true;
    }
    return file;
}

struct jit_file *jit_tracker_follow(struct jit_tracker *tracker, int descriptor)
{
    LOCK(&tracker->lock);
    struct jit_file *file = create_file(tracker);
    file->is_claimed = true;
    open_file(file, descriptor);
    return file;
}

int jit_file_descriptor(const struct jit_file *file)
{
    return file->tail.descriptor;
}

void jit_file_look(struct jit_file *file)
{
    LOCK(&file->tracker->lock);
    look(file);
}

bool jit_file_take(struct jit_file *file, struct jit_piece *piece)
{
    if (!file->has_news && file->watch >= 0)
        return false;
    LOCK(&file->tracker->lock);
    if (!file->has_news)
        look(file);
    bool has_piece = jit_tail_take(&file->tail, piece);
    file->has_news = has_piece;
    return has_piece;
}

void jit_file_release(struct jit_file *file, uint64_t time, enum jit_verdict verdict)
{
    LOCK(&file->tracker->lock);
    file->is_claimed = false;
    if (verdict > file->verdict)
        file->verdict = verdict;
    file->closing_time = clock_now() + NEXT_CLAIM_PATIENCE;
    jit_tail_rewind(&file->tail, time);
    if (!file->directory)
        drop_file(file);
    else if (!file->tail.pieces.count && file->verdict != JIT_LITTER)
        retire_file(file);
}
