#include "jit/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "process/status.h"
#include "sample/machine.h"

enum {
    READ_SIZE = 256 << 10,
};

// The most that a file may hold when it is found, or grow by at once.
#define MAX_PIECE_SIZE (UINT64_C(2) << 30)

// ---- Which files ----

static int reopen(const struct file_access *access, int descriptor)
{
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", descriptor);
    file_access_enter(access);
    int reopened = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    file_access_leave(access);
    return reopened;
}

const char *jit_source_refusal(int descriptor, const struct file_access *access)
{
    struct stat file;
    if (fstat(descriptor, &file) || (file.st_uid && file.st_uid != file_access_user(access)))
        return "neither the process's user nor root owns it";
    AUTO_CLOSE int reopened = reopen(access, descriptor);
    return reopened < 0 ? "the process's user may not read it" : NULL;
}

int jit_source_open_dump(pid_t pid, const struct file_access *access, const struct mapping *mapping)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    int descriptor = file_access_open(access, path, O_NOFOLLOW);
    if (descriptor >= 0 || errno != ENOENT)
        return descriptor;

    AUTO_FREE char *link =
        must_format("fd/%d", status_find_descriptor(pid, mapping->device, mapping->inode));
    AUTO_CLOSE int handle = procfs_open(pid, link, O_PATH);
    struct stat file;
    if (handle >= 0 && !fstat(handle, &file) && S_ISREG(file.st_mode))
        return reopen(access, handle);
    errno = ENOENT;
    return -1;
}

// ---- Which lines ----

static int find_writer(const struct jit_source *source)
{
    struct stat file;
    return source->file && !fstat(jit_file_descriptor(source->file), &file)
               ? status_find_descriptor(source->pid, file.st_dev, file.st_ino)
               : -1;
}

bool jit_source_is_held_open(const struct jit_source *source)
{
    return find_writer(source) >= 0;
}

// Whether the process has the file open, and not for appending. Then it wrote it from the start.
static bool has_written_all(const struct jit_source *source)
{
    AUTO_FREE char *path = must_format("fdinfo/%d", find_writer(source));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    unsigned flags;
    return procfs_read(source->pid, path, &text) &&
           sscanf(buffer_text(&text), "pos: %*u flags: %o", &flags) == 1 &&
           (flags & O_ACCMODE) != O_RDONLY && !(flags & O_APPEND);
}

// Whether an earlier program with this pid may have written any of the piece.
static bool is_stale(const struct jit_source *source, const struct jit_piece *piece)
{
    if (source->format == &jitmap_jitdump || piece->earliest >= source->start_time)
        return false;
    return piece->time < source->start_time || !(source->is_rewritten || has_written_all(source));
}

// ---- Reading ----

// The rate is measured since the first call, and so grows ever more exact.
static struct jitmap_clock read_clock(uint64_t earliest)
{
    static struct jitmap_clock first;
    if (!first.time) {
        first = (struct jitmap_clock){.cycles = sample_machine.read_cycles(), .time = clock_now()};
        usleep(1000);
    }
    struct jitmap_clock clock = {.earliest = earliest, .cycles = sample_machine.read_cycles()};
    clock.time = clock_now();
    clock.nanoseconds_per_cycle = (double)(clock.time - first.time) / (clock.cycles - first.cycles);
    return clock;
}

static void must_succeed(int result)
{
    if (result == -ENOMEM)
        must_have(NULL);
}

static void feed(struct jit_source *source, const struct jit_piece *piece, uint64_t time)
{
    if (piece->bytes) {
        must_succeed(jitmap_parse(source->parser, piece->bytes, piece->size, time));
        return;
    }
    AUTO_FREE uint8_t *bytes = must_have(malloc(READ_SIZE));
    for (uint64_t done = 0; done < piece->size;) {
        ssize_t size = pread(jit_file_descriptor(source->file), bytes,
                             MIN(READ_SIZE, piece->size - done), piece->offset + done);
        if (size <= 0)
            return;
        must_succeed(jitmap_parse(source->parser, bytes, size, time));
        done += size;
    }
}

static bool is_one_line(const struct jit_piece *piece)
{
    return piece->bytes &&
           memchr(piece->bytes, '\n', piece->size) == piece->bytes + piece->size - 1;
}

// Tells the parser how early the piece's lines may have been written, and returns how late.
static uint64_t date_lines(struct jit_source *source, const struct jit_piece *piece)
{
    uint64_t earliest = piece->first_write.earliest, latest = piece->time;
    if (source->is_rewritten) {
        // Code that the rewritten map lacks had stopped running before it was freed, so the
        // samples since the previous map belong to whatever took its place.
        earliest = latest = source->rewriting_time ? source->rewriting_time + 1 : latest;
    } else if (is_one_line(piece)) {
        earliest = MAX(earliest, piece->modified);
        latest = piece->first_write.is_exact ? MIN(earliest, latest) : latest;
    }
    struct jitmap_clock clock = {.uncertainty = MIN(latest - MIN(earliest, latest), UINT32_MAX)};
    jitmap_parser_set_clock(source->parser, &clock);
    return latest;
}

static void read_piece(struct jit_source *source, const struct jit_piece *piece)
{
    if (!piece->offset || !source->parser) {
        jitmap_parser_destroy(source->parser);
        source->parser =
            must_have(jitmap_parser_create(source->map, source->format, source->rejected));
        source->rewriting_time = source->last_time;
        source->has_stale_bytes = source->is_too_large = false;
    }
    source->is_too_large |= piece->size > MAX_PIECE_SIZE;
    if (!piece->size || source->is_too_large)
        return;
    if (is_stale(source, piece)) {
        source->has_stale_bytes = true;
        return;
    }
    if (!source->first_time)
        source->first_time = piece->time;
    source->last_time = piece->time;

    if (source->format == &jitmap_jitdump) {
        struct jitmap_clock clock = read_clock(source->start_time);
        jitmap_parser_set_clock(source->parser, &clock);
        feed(source, piece, piece->time);
    } else {
        feed(source, piece, date_lines(source, piece));
    }
}

void jit_source_read(struct jit_source *source, bool is_last)
{
    struct jit_piece piece;
    for (bool must_look = is_last; source->file && jit_file_take(source->file, must_look, &piece);
         must_look = false) {
        read_piece(source, &piece);
        free(piece.bytes);
    }
    if (is_last && source->parser)
        must_succeed(jitmap_parse_end(source->parser));
}

void jit_source_close(struct jit_source *source, uint64_t time, enum jit_cleanup cleanup)
{
    if (source->file)
        jit_file_release(source->file, time, cleanup);
    jitmap_parser_destroy(source->parser);
    *source = (struct jit_source){0};
}
