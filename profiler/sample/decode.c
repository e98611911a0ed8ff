#include "sample/decode.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "base/compat.h"
#include "base/cursor.h"
#include "process/cgroup.h"
#include "sample/machine.h"

// The chain is a run of addresses after a marker, for the kernel and then for user space.
static void decode_chain(struct cursor *cursor, struct event_sample *sample)
{
    uint64_t count = cursor_u64(cursor);
    const uint64_t *entries = cursor_bytes(cursor, MIN(count, UINT32_MAX) * sizeof *entries);
    uint32_t *depth = NULL;
    for (size_t i = 0; entries && i < count; i++) {
        // A broken frame-pointer chain can hold any value, markers too.
        if (entries[i] < (uint64_t)PERF_CONTEXT_MAX || sample->user_chain) {
            if (depth)
                ++*depth;
        } else if (entries[i] == (uint64_t)PERF_CONTEXT_KERNEL && !sample->kernel_chain) {
            sample->kernel_chain = &entries[i + 1];
            depth = &sample->kernel_depth;
        } else if (entries[i] == (uint64_t)PERF_CONTEXT_USER) {
            sample->user_chain = &entries[i + 1];
            depth = &sample->user_depth;
        } else {
            depth = NULL;
        }
    }
}

static void decode_registers(struct cursor *cursor, struct event_registers *registers)
{
    *registers = (struct event_registers){0};
    for (int i = 0; i < __builtin_popcountll(sample_machine.register_mask); i++) {
        int number = sample_machine.dwarf_numbers[i]; // NOLINT(bugprone-signed-char-misuse)
        *(number == SAMPLE_PC ? &registers->pc : &registers->general[number]) = cursor_u64(cursor);
    }
    registers->stack_pointer = registers->general[sample_machine.stack_pointer];
}

static void decode_sample(const struct perf_event_attr *attributes, struct cursor *cursor,
                          struct event *event, struct event_registers *registers)
{
    struct event_sample *sample = &event->sample;
    uint64_t fields = attributes->sample_type;
    event->source = cursor_u64(cursor);
    event->pid = cursor_u32(cursor);
    event->tid = cursor_u32(cursor);
    event->time = cursor_u64(cursor);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(cursor) : attributes->sample_period;
    if (fields & PERF_SAMPLE_CALLCHAIN)
        decode_chain(cursor, sample);
    sample->is_chain_full =
        sample->kernel_depth + sample->user_depth >= attributes->sample_max_stack;
    if ((fields & PERF_SAMPLE_REGS_USER) && cursor_u64(cursor) != PERF_SAMPLE_REGS_ABI_NONE) {
        decode_registers(cursor, registers);
        sample->registers = registers;
    }
    uint64_t room = fields & PERF_SAMPLE_STACK_USER ? cursor_u64(cursor) : 0;
    if (room) {
        sample->stack = cursor_bytes(cursor, room);
        uint64_t used = cursor_u64(cursor);
        sample->stack_size = MIN(used, room);
        sample->is_stack_short = used < room;
    }
    uint64_t cgroup = fields & COMPAT_PERF_SAMPLE_CGROUP ? cursor_u64(cursor) : 0;
    sample->cgroup = cgroup == CGROUP_ROOT_ID ? 0 : cgroup;

    // A system call that finds no stack is an exec or an exit, past the end of the program whose
    // registers these were.
    if (room && !sample->stack_size && sample->kernel_depth && sample->registers &&
        sample_machine.is_in_system_call(registers)) {
        sample->registers = NULL;
        sample->user_depth = 0;
    }
}

static void decode_mapping(struct cursor *cursor, struct event_mapping *mapping)
{
    mapping->start = cursor_u64(cursor);
    mapping->size = cursor_u64(cursor);
    mapping->offset = cursor_u64(cursor);
    uint32_t major = cursor_u32(cursor);
    uint32_t minor = cursor_u32(cursor);
    mapping->device = makedev(major, minor);
    mapping->inode = cursor_u64(cursor);
    cursor_u64(cursor); // the inode's generation
    mapping->is_writable = cursor_u32(cursor) & PROT_WRITE;
    cursor_u32(cursor); // flags
    mapping->path = cursor_text(cursor);
}

static void decode_subject(struct cursor *cursor, struct event *event)
{
    event->pid = cursor_u32(cursor);
    event->tid = cursor_u32(cursor);
}

static bool decode_body(const struct perf_event_header *header, struct cursor *cursor,
                        struct event *event)
{
    switch (header->type) {
    case PERF_RECORD_MMAP2:
        event->kind = EVENT_MAPPING;
        decode_subject(cursor, event);
        decode_mapping(cursor, &event->mapping);
        return event->mapping.start + event->mapping.size > event->mapping.start;
    case PERF_RECORD_COMM:
        event->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        decode_subject(cursor, event);
        snprintf(event->name, sizeof event->name, "%s", cursor_text(cursor));
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->pid = cursor_u32(cursor);
        event->parent.pid = cursor_u32(cursor);
        event->tid = cursor_u32(cursor);
        event->parent.tid = cursor_u32(cursor);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event->kind =
            header->misc & PERF_RECORD_MISC_SWITCH_OUT ? EVENT_SWITCH_OUT : EVENT_SWITCH_IN;
        event->is_preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        return true;
    case PERF_RECORD_LOST:
        event->kind = EVENT_LOST;
        cursor_u64(cursor); // whose
        event->amount = cursor_u64(cursor);
        return true;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        event->kind = header->type == PERF_RECORD_THROTTLE ? EVENT_THROTTLE : EVENT_UNTHROTTLE;
        return true;
    default:
        return false;
    }
}

bool decode_record(const struct perf_event_attr *attributes, const void *record, size_t size,
                   struct event *event, struct event_registers *registers)
{
    memset(event, 0, sizeof *event);
    struct cursor cursor = cursor_over(record, size);
    const struct perf_event_header *header = cursor_bytes(&cursor, sizeof *header);
    if (!header)
        return false;
    if (header->type == PERF_RECORD_SAMPLE) {
        event->kind = EVENT_SAMPLE;
        decode_sample(attributes, &cursor, event, registers);
        return !cursor.failed;
    }

    // Other records end with the common fields.
    const size_t trailer_size = 3 * sizeof(uint64_t);
    if (cursor.left < trailer_size)
        return false;
    cursor.left -= trailer_size;
    struct cursor trailer = cursor_over(cursor.next + cursor.left, trailer_size);
    decode_subject(&trailer, event);
    event->time = cursor_u64(&trailer);
    event->source = cursor_u64(&trailer);
    return decode_body(header, &cursor, event) && !cursor.failed;
}

void decode_detach(struct event *event, struct arena *storage)
{
    if (event->kind == EVENT_MAPPING) {
        const char *path = event->mapping.path;
        event->mapping.path = arena_copy(storage, path, strlen(path) + 1);
    } else if (event_has_stack(event)) {
        struct event_sample *sample = &event->sample;
        if (sample->registers)
            sample->registers = arena_copy(storage, sample->registers, sizeof *sample->registers);
        sample->kernel_chain =
            arena_copy(storage, sample->kernel_chain, sample->kernel_depth * sizeof(uint64_t));
        sample->user_chain =
            arena_copy(storage, sample->user_chain, sample->user_depth * sizeof(uint64_t));
        sample->held = arena_copy(storage, sample->held, sample->held_size);
        sample->stack = arena_copy(storage, sample->stack, sample->stack_size);
    }
}
