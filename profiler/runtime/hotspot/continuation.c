#include "runtime/hotspot/continuation.h"

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/processor.h"

enum {
    WORD = HOTSPOT_WORD,
    FRAME_RECORD = 2 * WORD, // a frame pointer and a return address
    LARGEST_STACK = 64 << 20,
    MOST_ARGUMENT_BYTES = 256 * WORD,
    MOST_CHUNKS = 256,
    MOST_FROZEN_BYTES = 2 << 20,
};

static const struct demand_rule holding_rule = {.needs_to_start = 2, .most_credit = 2000};

void hotspot_continuations_deinit(struct hotspot_continuations *all)
{
    vector_deinit(&all->frozen);
    buffer_deinit(&all->held);
}

// ---- While the thread is held ----

static uint64_t read_reference(const struct hotspot_chunk_layout *layout,
                               const struct hotspot_processor *processor, struct remote *memory,
                               uint64_t field)
{
    if (!layout->is_compressed)
        return processor->uncolor(remote_u64(memory, field));
    uint64_t narrow = remote_u32(memory, field);
    return narrow ? layout->base + (narrow << layout->shift) : 0;
}

// An entry frame has a link to the next outer one, or null, and then the continuation. Builds
// differ in whether a word comes before those.
static uint64_t find_continuation(struct remote *memory, uint64_t entry)
{
    uint64_t second = remote_u64(memory, entry + WORD);
    return second && second - entry > LARGEST_STACK ? second
                                                    : remote_u64(memory, entry + FRAME_RECORD);
}

// `out` gets the entry frame's address, and for each chunk a size and that many bytes, from the
// record below the chunk's top frame.
void hotspot_continuations_read(const struct hotspot_continuations *all,
                                const struct hotspot_processor *processor, struct remote *memory,
                                const struct runtime_thread *thread, struct buffer *out)
{
    const struct hotspot_chunk_layout *layout = &all->layout;
    uint64_t entry = all->entries[thread->tid % ARRAY_LENGTH(all->entries)];
    if (entry < thread->sp)
        return;
    uint64_t field = find_continuation(memory, entry) + layout->tail, chunk;
    for (size_t i = 0; (chunk = read_reference(layout, processor, memory, field)); i++) {
        uint64_t sp = remote_u32(memory, chunk + layout->sp);
        uint64_t bottom = layout->bottom ? remote_u32(memory, chunk + layout->bottom)
                                         : remote_u32(memory, chunk + layout->size) -
                                               remote_u32(memory, chunk + layout->argument_size);
        uint64_t size = sp < bottom ? (bottom - sp) * WORD + FRAME_RECORD : 0;
        memory->failed |= i == MOST_CHUNKS || out->size + size > MOST_FROZEN_BYTES;
        if (memory->failed)
            break;
        field = chunk + layout->parent;
        if (!size)
            continue;
        if (!out->size)
            buffer_append(out, &entry, sizeof entry);
        buffer_append(out, &size, sizeof size);
        remote_read(memory, chunk + layout->stack + sp * WORD - FRAME_RECORD,
                    buffer_reserve(out, size), size);
        out->size += size;
    }
    if (memory->failed)
        out->size = 0;
}

// ---- During the walk ----

void hotspot_continuations_begin(struct hotspot_continuations *all, int tid,
                                 const struct buffer *held)
{
    demand_note(&all->demand, holding_rule, 0);
    all->tid = tid;
    all->frozen.count = all->held.size = all->top_count = 0;
    buffer_append(&all->held, held->bytes, held->size);
}

bool hotspot_frozen_word(void *all, uint64_t address, uint64_t *word)
{
    const struct buffer *held = &((struct hotspot_continuations *)all)->held;
    return address < held->size && held->size - address >= sizeof *word &&
           memcpy(word, held->bytes + address, sizeof *word);
}

static uint64_t frozen_word(struct hotspot_continuations *all, uint64_t address)
{
    uint64_t word = 0;
    return hotspot_frozen_word(all, address, &word) ? word : 0;
}

// A frozen frame keeps each address on its stack as a number of words from its frame pointer.
static uint64_t frozen_address(struct hotspot_continuations *all, uint64_t fp, int64_t slot)
{
    return fp + frozen_word(all, fp + slot * WORD) * WORD;
}

// Returns the method of its last frame; or 0, unless each frame is Java's and at a call.
static uint64_t add_chunk(struct hotspot_continuations *all, struct hotspot_jvm *jvm,
                          uint64_t start, uint64_t end)
{
    uint64_t method = 0;
    // A compiled frame starts at `own_sp`, which is higher if its callee has extended it.
    for (uint64_t sp = start + FRAME_RECORD, own_sp = sp, next; sp < end; sp = next) {
        struct unwind_frame frame = {hotspot_strip_signature(frozen_word(all, sp - WORD)), own_sp,
                                     .is_return_address = true};
        if (hotspot_interpreter_at(jvm, frame.pc, true).phase == HOTSPOT_RUNNING) {
            frame.sp = sp;
            frame.fp = frozen_address(all, sp - FRAME_RECORD, 0);
            uint64_t locals = frozen_address(all, frame.fp, hotspot_pool_cache_slot(jvm) - 1);
            method = frozen_word(all, frame.fp + (int64_t)HOTSPOT_SLOT_METHOD * WORD);
            next = locals + WORD >= end ? end : frame.fp + FRAME_RECORD;
            own_sp = frozen_address(all, frame.fp, HOTSPOT_SLOT_CALLER_SP);
        } else {
            const struct hotspot_blob *blob = hotspot_blob_at(jvm, frame.pc - 1);
            if (!blob || blob->kind != HOTSPOT_COMPILED ||
                !hotspot_blob_has_point_at(blob, frame.pc))
                return 0;
            method = blob->method;
            own_sp += blob->frame_size;
            next = own_sp + FRAME_RECORD >= end ? end : own_sp;
        }
        if (next <= sp)
            return 0;
        vector_push(&all->frozen, frame);
    }
    return method;
}

// Every continuation starts in one method, which this learns. Ending there shows that no chunk is
// missing, as one is under ZGC if a link leads to where it was before it was moved.
static bool check_outermost(struct hotspot_continuations *all, struct hotspot_jvm *jvm,
                            uint64_t address)
{
    const struct hotspot_method *method =
        all->first_method ? NULL : hotspot_method_at(jvm, address, 0);
    if (method && strstr(method->function->name, " jdk.internal.vm.Continuation.enter("))
        all->first_method = address;
    return address && address == all->first_method;
}

// The JVM sets these before it first thaws a frame. Holders read them only once `entries` has one.
static void read_layout(struct hotspot_continuations *all, struct hotspot_jvm *jvm)
{
    struct remote *memory = jvm->memory;
    const struct hotspot_variables *at = &jvm->binary.variables;
    uint64_t bias = jvm->bias, base = at->reference_base ?: at->reference_coding;
    all->layout = (struct hotspot_chunk_layout){
        .tail = remote_u32(memory, bias + at->continuation_tail),
        .parent = remote_u32(memory, bias + at->chunk_parent),
        .sp = remote_u32(memory, bias + at->chunk_sp),
        .bottom = at->chunk_bottom ? remote_u32(memory, bias + at->chunk_bottom) : 0,
        .size = remote_u32(memory, bias + at->chunk_size),
        .argument_size = at->chunk_arguments ? remote_u32(memory, bias + at->chunk_arguments) : 0,
        .stack = remote_u32(memory, bias + at->chunk_stack),
        .is_compressed = remote_number(memory, bias + at->are_references_compressed, 1),
        .shift = remote_u32(memory, bias + (at->reference_shift ?: base + WORD)) % 8,
        .base = remote_u64(memory, bias + base),
    };
    uint64_t entry_pc = remote_u64(memory, bias + at->entry_pc);
    all->entry_pc = memory->failed ? 0 : entry_pc;
}

// The last thawed frame's arguments may lie between the barrier and the entry frame.
static uint64_t leave_entry(struct hotspot_continuations *all, const struct hotspot_step *step)
{
    const struct hotspot_blob *blob = hotspot_blob_at(step->jvm, all->entry_pc);
    uint32_t size = blob ? blob->frame_size : 0;
    for (uint32_t arguments = 0; size && arguments <= MOST_ARGUMENT_BYTES; arguments += WORD)
        if (hotspot_step_try_frame(step, arguments + size))
            return step->frame->sp + arguments;
    return 0;
}

// While the JVM freezes a thread, its frames are both on the stack and in a chunk. It does that
// under a stub or a native method, so the top Java frame is then one of the first two callers. If
// the leaf is Java code, both are noted as 0.
static void note_top(struct hotspot_continuations *all, const struct hotspot_step *step)
{
    const struct unwind_frame *frame = step->frame;
    if (frame->is_return_address) {
        all->top_pcs[all->top_count++] = frame->pc;
        return;
    }
    bool is_java = hotspot_interpreter_at(step->jvm, frame->pc, true).phase != HOTSPOT_OUTSIDE;
    const struct hotspot_blob *blob = is_java ? NULL : hotspot_blob_at(step->jvm, frame->pc);
    while ((is_java || (blob && blob->kind == HOTSPOT_COMPILED)) &&
           all->top_count < ARRAY_LENGTH(all->top_pcs))
        all->top_pcs[all->top_count++] = 0;
}

static bool add_frozen(struct hotspot_continuations *all, struct hotspot_jvm *jvm)
{
    uint64_t method = 0;
    for (uint64_t at = WORD, size; at < all->held.size; at += WORD + size) {
        size = frozen_word(all, at);
        if (!(method = add_chunk(all, jvm, at + WORD, at + WORD + size)))
            return false;
    }
    for (size_t i = 0; i < all->top_count && all->frozen.count; i++)
        if (all->top_pcs[i] == all->frozen.items->pc)
            return false;
    return check_outermost(all, jvm, method);
}

enum unwind_verdict hotspot_continuations_find_caller(struct hotspot_continuations *all,
                                                      const struct hotspot_step *step)
{
    struct hotspot_jvm *jvm = step->jvm;
    if (!jvm->continuation_barrier || step->frame->pc != jvm->continuation_barrier ||
        !step->frame->is_return_address) {
        if (all->held.size && all->top_count < ARRAY_LENGTH(all->top_pcs))
            note_top(all, step);
        return UNWIND_CALLER_NOT_MINE;
    }
    jvm->memory->failed = false;
    if (!all->entry_pc)
        read_layout(all, jvm);
    // Of continuations within continuations, only the innermost is followed.
    uint64_t entry = all->frozen.count ? 0 : leave_entry(all, step);
    if (!entry)
        return UNWIND_CALLER_LOST;
    all->entries[all->tid % ARRAY_LENGTH(all->entries)] = entry;
    demand_note(&all->demand, holding_rule, 1);
    if (frozen_word(all, 0) == entry && add_frozen(all, jvm))
        return UNWIND_CALLER_FOUND;
    all->frozen.count = 0;
    return UNWIND_CALLER_LOST;
}
