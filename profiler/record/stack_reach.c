#include "record/stack_reach.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    ROOT_MARGIN = 512,        // read above the outermost frame
    DEPTH_MARGIN = 128 << 10, // and beyond twice the known depth
    FIRST_DEPTH = 8 << 20,    // when that is not known; a main thread's stack is seldom more
    LARGE_FRAME = 32 << 10,
    FRAME_MARGIN = 2 << 10, // at each end of a large frame, for saved registers
    CHUNK_SIZE = 256 << 10, // between looks at the clock
    LARGEST_COPY = 64 << 10,
};

static bool is_same_stack(uint64_t inner, uint64_t outer)
{
    return outer - inner < STACK_REACH_LIMIT;
}

void stack_reach_learn(struct stack_reach *reach, const struct unwind_frame *frames, size_t depth,
                       enum unwind_end end, bool was_read)
{
    while (depth > 1 && !frames[depth - 1].sp) { // those from the kernel's chain
        depth--;
        end = UNWIND_END_STACK_COPY;
    }
    uint64_t lowest = frames[0].sp;
    size_t large = 0;
    for (size_t i = 0; i + 1 < depth; i++) {
        uint64_t start = frames[i].sp, next = frames[i + 1].sp;
        if (!is_same_stack(start, next) ||
            (next - start >= LARGE_FRAME && !frames[i + 1].is_return_address))
            lowest = reach->interrupted = next;
        else if (next - start >= LARGE_FRAME && frames[i].is_return_address &&
                 large < ARRAY_LENGTH(reach->large_frames))
            reach->large_frames[large++] = (struct large_frame){start, next, frames[i].pc};
    }
    if (end == UNWIND_END_STACK_COPY) {
        // A sample that was not held says nothing against what is known, unless it got that far.
        if (was_read || !is_same_stack(frames[depth - 1].sp, reach->root - ROOT_MARGIN))
            reach->root = 0;
        reach->depth = reach->root ? MAX(reach->depth, reach->root - lowest) : 0;
    } else if (end == UNWIND_END_ROOT || !reach->root) {
        // A broken walk may have stopped anywhere.
        reach->root = frames[depth - 1].sp + (end == UNWIND_END_ROOT ? 0 : DEPTH_MARGIN);
        reach->depth = MAX(reach->depth, reach->root - lowest + 1);
    }
}

void stack_reach_bridge_gap(struct target_memory *memory, const struct unwind_frame *frames,
                            size_t depth, size_t copied)
{
    uint64_t sp = frames[0].sp, gap = sp + copied;
    size_t above = 1;
    while (above < depth && frames[above].is_return_address && frames[above].sp - sp <= copied)
        above++;
    // Only what was one frame is touched, and only if the largest copy could get past it.
    if (above == depth || !frames[above].is_return_address || frames[above].sp - sp > LARGEST_COPY)
        return;
    for (char byte; gap < frames[above].sp; gap += getpagesize())
        if (!target_memory_read(memory, gap, &byte, 1))
            break;
}

struct piece_writer {
    struct target_memory *memory;
    uint64_t deadline;
    bool is_late;
    struct buffer *out;
};

static bool read_run(void *context, uint64_t address, size_t size)
{
    struct piece_writer *writer = context;
    for (size_t done = 0, part; done < size && !writer->is_late; done += part) {
        part = MIN(size - done, CHUNK_SIZE);
        uint64_t header[] = {address + done, part};
        uint8_t *room = buffer_reserve(writer->out, sizeof header + part);
        if (target_memory_read(writer->memory, address + done, room + sizeof header, part) != part)
            return false;
        memcpy(room, header, sizeof header);
        writer->out->size += sizeof header + part;
        writer->is_late = clock_now() > writer->deadline;
    }
    return !writer->is_late;
}

static void read_range(const struct stack_reach *reach, struct piece_writer *writer, uint64_t sp,
                       uint64_t start, uint64_t end)
{
    start &= ~UINT64_C(7);
    end &= ~UINT64_C(7);
    array_for_each (frame, reach->large_frames) {
        uint64_t middle = frame->start + FRAME_MARGIN, rest = frame->end - FRAME_MARGIN, found = 0;
        if (frame->start <= sp || rest <= start || rest >= end)
            continue;
        target_memory_read(writer->memory, frame->start - sizeof found, &found, sizeof found);
        if (found != frame->return_address)
            continue;
        if (middle > start)
            target_memory_visit_present(writer->memory, start, middle, read_run, writer);
        start = rest;
    }
    if (start < end)
        target_memory_visit_present(writer->memory, start, end, read_run, writer);
}

bool stack_reach_read(const struct stack_reach *reach, struct target_memory *memory, uint64_t sp,
                      size_t copied, uint64_t deadline, struct buffer *out)
{
    struct piece_writer writer = {memory, deadline, false, out};
    uint64_t span =
        reach->depth ? MIN(2 * reach->depth + DEPTH_MARGIN, STACK_REACH_LIMIT) : FIRST_DEPTH;
    uint64_t top = reach->root + ROOT_MARGIN;
    // A thread may run on many small stacks, of which the last one's root says nothing.
    bool is_below_root = reach->root && is_same_stack(sp, top) && top - sp < MAX(span, FIRST_DEPTH);
    if (reach->interrupted && !is_below_root) {
        uint64_t end = reach->root ? top : reach->interrupted + span;
        read_range(reach, &writer, sp, sp + copied, sp + DEPTH_MARGIN);
        read_range(reach, &writer, 0, reach->interrupted - MIN(reach->interrupted, DEPTH_MARGIN),
                   end);
    } else {
        read_range(reach, &writer, sp, sp + copied, is_below_root ? top : sp + span);
    }
    return !writer.is_late;
}
