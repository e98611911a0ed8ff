#include "runtime/luajit/traces.h"

#include <sys/param.h>

enum {
    MOST_TRACES = 4096,
    MOST_SNAPSHOTS = 4096,
    MOST_SLOTS = 260,
    LARGEST_CODE = 1 << 16,
    LONGEST_HEAD = 1024, // before its mark, a side trace moves registers
    MARK_SIZE = 11,
    JUMP_SIZE = 5,
};

static void trace_deinit(struct luajit_trace *trace)
{
    vector_deinit(&trace->snapshots);
    vector_deinit(&trace->calls);
}

void luajit_traces_deinit(struct luajit_traces *traces)
{
    vector_for_each (trace, &traces->all)
        trace_deinit(trace);
    vector_deinit(&traces->all);
}

// ---- Snapshots ----

// The value of a slot, if it is a constant of 64 bits: that follows the instruction that names it.
static uint64_t constant(struct remote *memory, uint64_t ir, uint16_t reference)
{
    return reference && reference < LUAJIT_IR_FIRST_VARIABLE - 3
               ? remote_u64(memory, ir + 8 * (reference + UINT64_C(1)))
               : 0;
}

// A snapshot has an entry for each slot that the trace has changed, with the slot in its top byte
// and an IR reference in its low half. Then come the pc and the innermost base. The links are
// constants, so the frames can be followed as on the Lua stack.
static bool read_calls(struct remote *memory, struct luajit_trace *trace, uint64_t ir,
                       uint64_t entries, unsigned count)
{
    uint16_t slots[MOST_SLOTS] = {0};
    for (uint64_t i = 0; i < count; i++) {
        uint32_t entry = remote_u32(memory, entries + 4 * i);
        slots[entry >> 24] = entry;
    }
    uint64_t last = remote_u64(memory, entries + UINT64_C(4) * count);
    uint64_t pc = (last >> 8) + 4;
    struct luajit_inlined calls[MOST_SLOTS];
    size_t depth = 0;
    for (uint64_t base = (last & 0xff) + 2, distance;; base -= distance) {
        uint64_t link = base > 2 ? constant(memory, ir, slots[base - 1]) : 0;
        if (link % 8 != LUAJIT_LINK_VARARG)
            calls[depth++] = (struct luajit_inlined){constant(memory, ir, slots[base - 2]), pc};
        if (base == 2)
            break;
        distance = link / 8;
        if (link % 4 == LUAJIT_LINK_LUA) {
            pc = link;
            distance = 2 + (remote_u32(memory, link - 4) >> 8 & 0xff);
        } else if (link % 8 != LUAJIT_LINK_VARARG) {
            pc = link % 8 == LUAJIT_LINK_CONTINUATION ? constant(memory, ir, slots[base - 3]) : 0;
        }
        if (!distance || distance > base - 2 || memory->failed)
            return false;
    }
    while (depth)
        vector_push(&trace->calls, calls[--depth]);
    return true;
}

static bool read_snapshots(struct remote *memory, struct luajit_trace *trace)
{
    uint64_t count = remote_number(memory, trace->object + LUAJIT_TRACE_SNAPSHOT_COUNT, 2);
    uint64_t at = remote_u64(memory, trace->object + LUAJIT_TRACE_SNAPSHOTS);
    uint64_t entries = remote_u64(memory, trace->object + LUAJIT_TRACE_SNAPSHOT_ENTRIES);
    uint64_t ir = remote_u64(memory, trace->object + LUAJIT_TRACE_IR);
    if (count > MOST_SNAPSHOTS)
        return false;
    for (uint64_t i = 0; i < count; i++, at += LUAJIT_SNAPSHOT_SIZE) {
        struct luajit_snapshot snapshot = {
            .code_offset = remote_number(memory, at + LUAJIT_SNAPSHOT_CODE_OFFSET, 2),
            .first = trace->calls.count};
        uint64_t first = remote_u32(memory, at + LUAJIT_SNAPSHOT_FIRST_ENTRY);
        if ((!i && snapshot.code_offset) ||
            !read_calls(memory, trace, ir, entries + 4 * first,
                        remote_number(memory, at + LUAJIT_SNAPSHOT_ENTRY_COUNT, 1)))
            return false;
        snapshot.count = trace->calls.count - snapshot.first;
        vector_push(&trace->snapshots, snapshot);
    }
    return !memory->failed;
}

bool luajit_trace_snapshots(const struct luajit_trace *trace, uint64_t address,
                            const struct luajit_snapshot **before,
                            const struct luajit_snapshot **after)
{
    uint64_t offset = address - trace->code;
    if (!trace->snapshots.count || offset >= trace->leaving)
        return false;
    const struct luajit_snapshot *first = trace->snapshots.items;
    const struct luajit_snapshot *last = &vector_last(&trace->snapshots);
    for (*before = first; *before < last && (*before)[1].code_offset <= offset;)
        ++*before;
    *after = *before < last ? *before + 1 : trace->loops ? first : last;
    return true;
}

// ---- Traces ----

uint32_t luajit_trace_frame_size(const struct luajit_trace *trace, uint64_t address)
{
    uint64_t offset = address - trace->code;
    return LUAJIT_CFRAME_SIZE_IN_TRACE + (offset < trace->body   ? trace->parent_spill_size
                                          : offset < trace->tail ? trace->spill_size
                                                                 : 0);
}

static struct luajit_trace read_header(struct remote *memory, uint64_t object)
{
    if (!luajit_has_type(memory, object, LUAJIT_TYPE_TRACE))
        return (struct luajit_trace){0};
    return (struct luajit_trace){
        .object = object,
        .code = remote_u64(memory, object + LUAJIT_TRACE_CODE),
        .code_size = remote_u32(memory, object + LUAJIT_TRACE_CODE_SIZE),
        .start_pc = remote_u64(memory, object + LUAJIT_TRACE_START_PC),
        .spill_size = remote_number(memory, object + LUAJIT_TRACE_SPILL_SIZE, 2),
        .loops = remote_u32(memory, object + LUAJIT_TRACE_LOOP),
    };
}

static bool holds(const struct luajit_trace *trace, uint64_t address)
{
    return address - trace->code < trace->code_size;
}

// A trace that does not loop ends by storing the base if another trace follows, dropping its spill
// slots if it has any, and jumping. Just before its mark, it makes room for those slots.
static void read_ends(struct remote *memory, struct luajit_trace *trace, uint64_t table,
                      uint64_t mark)
{
    trace->body = mark - trace->code;
    uint16_t parent = remote_number(memory,
                                    remote_u64(memory, trace->object + LUAJIT_TRACE_IR) +
                                        UINT64_C(8) * LUAJIT_IR_FIRST_VARIABLE,
                                    2);
    if (parent)
        trace->parent_spill_size =
            read_header(memory, remote_u64(memory, table + UINT64_C(8) * parent)).spill_size;
    trace->tail = trace->leaving = trace->code_size;
    if (trace->loops)
        return;
    trace->tail -= JUMP_SIZE;
    if (remote_number(memory, trace->object + LUAJIT_TRACE_LINK, 2))
        trace->leaving = trace->tail - (!trace->spill_size              ? 0
                                        : trace->spill_size <= INT8_MAX ? 4
                                                                        : 7);
}

// Each trace marks its start with `movl $NUMBER, vmstate(%r14)`. Returns the last such mark that
// starts from `lowest` to `highest`, or 0.
static uint64_t find_mark(const struct luajit_layout *layout, struct remote *memory,
                          uint64_t lowest, uint64_t highest)
{
    const uint64_t mark = 0x86c741 | (uint64_t)(LUAJIT_GLOBAL_VM_STATE - layout->dispatch) << 24;
    uint8_t bytes[REMOTE_BLOCK_SIZE];
    for (uint64_t start = highest - highest % REMOTE_BLOCK_SIZE;
         start + REMOTE_BLOCK_SIZE > lowest && !memory->timed_out; start -= REMOTE_BLOCK_SIZE) {
        // The code may end just above the address, but has no gap below it.
        if (!remote_read(memory, start, bytes, REMOTE_BLOCK_SIZE) && start + LONGEST_HEAD < highest)
            break;
        for (size_t i = MIN(highest - start + 1, REMOTE_BLOCK_SIZE); i--;)
            if (bytes[i] == (uint8_t)mark &&
                remote_number(memory, start + i, MARK_SIZE - 4) == mark)
                return start + i;
    }
    return 0;
}

static bool discover(const struct luajit_layout *layout, struct remote *memory, uint64_t global,
                     uint64_t address, struct luajit_trace *trace)
{
    uint64_t table = remote_u64(memory, global + layout->traces);
    for (uint64_t at = address + LONGEST_HEAD;
         table && (at = find_mark(layout, memory, address - LARGEST_CODE, at)); at--) {
        memory->failed = false;
        uint64_t number = remote_number(memory, at + MARK_SIZE - 4, 2);
        *trace = read_header(memory, remote_u64(memory, table + 8 * number));
        if (holds(trace, address) && holds(trace, at)) {
            read_ends(memory, trace, table, at);
            if (!read_snapshots(memory, trace))
                trace->snapshots.count = 0;
            return true;
        }
        if (at < address && holds(trace, at))
            return false;
    }
    return false;
}

// A flush frees all code at once, and its addresses are used again.
static bool is_replaced(struct remote *memory, const struct luajit_trace *trace)
{
    memory->failed = false;
    struct luajit_trace now = read_header(memory, trace->object);
    return !memory->failed && (now.code != trace->code || now.code_size != trace->code_size ||
                               now.start_pc != trace->start_pc);
}

const struct luajit_trace *luajit_traces_find(struct luajit_traces *traces,
                                              const struct luajit_layout *layout,
                                              struct remote *memory, uint64_t global,
                                              uint64_t address)
{
    bool is_stale = traces->all.count == MOST_TRACES;
    vector_for_each (known, &traces->all)
        if (holds(known, address)) {
            if (!is_replaced(memory, known))
                return known;
            is_stale = true;
        }
    if (is_stale)
        luajit_traces_deinit(traces);
    struct luajit_trace trace;
    if (!layout->traces || !discover(layout, memory, global, address, &trace))
        return NULL;
    vector_push(&traces->all, trace);
    return &vector_last(&traces->all);
}
