#include "jit/tail.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/hash.h"

enum {
    FINGERPRINT_SPAN = 256,
    COPY_LIMIT = 256 << 10, // the Nth waiting piece is copied if it is at most an Nth of this
};

// Pieces are remembered for this long after they are taken, for the sake of jit_tail_rewind.
#define REWIND_LIMIT (10 * SECOND)

static void drop_first(struct jit_tail *tail, size_t count)
{
    if (!count)
        return;
    struct jit_piece *pieces = tail->pieces.items;
    for (size_t i = 0; i < count; i++)
        free(pieces[i].bytes);
    tail->pieces.count -= count;
    memmove(pieces, pieces + count, tail->pieces.count * sizeof *pieces);
    tail->taken -= MIN(count, tail->taken);
}

void jit_tail_deinit(struct jit_tail *tail)
{
    drop_first(tail, tail->pieces.count);
    vector_deinit(&tail->pieces);
    close_indirect(&tail->descriptor);
}

// A hash of both ends of the file's first `size` bytes.
static uint64_t fingerprint(int descriptor, uint64_t size)
{
    uint8_t ends[2 * FINGERPRINT_SPAN] = {0};
    size_t span = MIN(size, FINGERPRINT_SPAN);
    if (!size || pread(descriptor, ends, span, 0) < 0 ||
        pread(descriptor, ends + span, span, size - span) < 0)
        return 0;
    return hash_bytes(ends, sizeof ends);
}

// The earliest moment that a file's time can stand for.
static uint64_t earliest_moment(struct statx_timestamp stamp, uint64_t now)
{
    uint64_t present = clock_read(CLOCK_REALTIME);
    return now - MIN(now, present - MIN(present, stamp.tv_sec * SECOND + stamp.tv_nsec));
}

// The latest. Those times come from a clock that lags by up to two ticks. One that looks finer may
// be no better, since recent kernels pass the last exact time of any file on to the others.
static uint64_t latest_moment(struct statx_timestamp stamp, uint64_t now)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return MIN(now, earliest_moment(stamp, now) + 2 * clock_from_timespec(tick));
}

static bool measure(const struct jit_tail *tail, struct statx *file)
{
    return !statx(tail->descriptor, "", AT_EMPTY_PATH, STATX_SIZE | STATX_MTIME | STATX_BTIME,
                  file);
}

// The writer may start afresh between any two of these steps. So the old fingerprint is checked
// after the new one is taken, and what was measured before a failed check is measured again.
void jit_tail_look(struct jit_tail *tail, struct jit_write_time first_write)
{
    uint64_t start = clock_now();
    struct statx file;
    if (!measure(tail, &file))
        return;
    if (first_write.earliest <= tail->look_time)
        first_write = (struct jit_write_time){MAX(first_write.earliest, tail->look_start), false};
    tail->look_start = start;
    uint64_t earlier = tail->fingerprint, last_look = tail->look_time;
    if (file.stx_size != tail->size)
        tail->fingerprint = fingerprint(tail->descriptor, file.stx_size);
    bool is_rewritten =
        file.stx_size < tail->size || fingerprint(tail->descriptor, tail->size) != earlier;
    if (is_rewritten && measure(tail, &file)) {
        vector_for_each (piece, &tail->pieces)
            piece->size = piece->bytes ? piece->size : 0; // what was not copied is lost
        tail->size = 0;
        tail->fingerprint = fingerprint(tail->descriptor, file.stx_size);
    }
    uint64_t now = tail->look_time = clock_now();
    if (!is_rewritten && file.stx_size == tail->size)
        return;

    uint64_t written = latest_moment(file.stx_mtime, now);
    struct jit_piece piece = {.offset = tail->size, .size = file.stx_size - tail->size};
    piece.earliest = piece.time = MAX(written, last_look);
    piece.first_write = first_write;
    piece.modified = earliest_moment(file.stx_mtime, now);
    if (!last_look && (file.stx_mask & STATX_BTIME))
        piece.earliest = MIN(latest_moment(file.stx_btime, now), piece.time);
    if (piece.size && piece.size <= COPY_LIMIT / (tail->pieces.count - tail->taken + 1)) {
        piece.bytes = must_allocate(piece.size, 1);
        ssize_t size = pread(tail->descriptor, piece.bytes, piece.size, piece.offset);
        piece.size = MAX(size, 0);
    }
    vector_push(&tail->pieces, piece);
    tail->size = file.stx_size;
}

bool jit_tail_take(struct jit_tail *tail, struct jit_piece *piece)
{
    if (tail->taken < tail->pieces.count) {
        *piece = tail->pieces.items[tail->taken];
        tail->pieces.items[tail->taken++].bytes = NULL;
        return true;
    }
    size_t half = tail->taken / 2;
    if (half && tail->pieces.items[half].time + REWIND_LIMIT < tail->look_time)
        drop_first(tail, half);
    return false;
}

void jit_tail_rewind(struct jit_tail *tail, uint64_t time)
{
    size_t count = 0;
    while (count < tail->pieces.count && tail->pieces.items[count].time <= time)
        count++;
    drop_first(tail, count);
    tail->taken = 0;
}

void jit_tail_close(struct jit_tail *tail)
{
    size_t first = tail->pieces.count;
    while (first && tail->pieces.items[--first].offset)
        continue;
    if (tail->pieces.count) {
        struct jit_piece merged = tail->pieces.items[first];
        merged.size = tail->size - merged.offset;
        merged.time = vector_last(&tail->pieces).time;
        merged.bytes = NULL;
        drop_first(tail, tail->pieces.count);
        vector_push(&tail->pieces, merged);
    }
    close_indirect(&tail->descriptor);
    tail->descriptor = -1;
}
