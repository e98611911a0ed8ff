#include "runtime/hotspot/blob.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"

// A blob is trusted for this long after it was last seen, if its process has exited.
#define AFTERLIFE SECOND

// Once code has gone so soon after it ran, other code is expected to for this long.
#define SHORTAGE (10 * SECOND)

enum {
    FREE_SEGMENT = 0xff,
    MAX_HOPS = 1 << 16,
    MAX_PART_SIZE = 16 << 20,
    MAX_FRAME_WORDS = 1 << 20,
};

// ---- Reading one ----

// A field that is an address from Java 11 to 21, and otherwise an offset from the blob.
static uint64_t read_place(struct hotspot_jvm *jvm, uint64_t blob, uint64_t field)
{
    return jvm->binary.version >= 11 && jvm->binary.version <= 21
               ? remote_u64(jvm->memory, blob + field)
               : blob + (int32_t)remote_u32(jvm->memory, blob + field);
}

static void read_part(struct remote *memory, uint64_t start, uint64_t end, struct buffer *part)
{
    memory->failed |= end - start > MAX_PART_SIZE;
    if (memory->failed || start == end)
        return;
    part->bytes = must_allocate(end - start, 1);
    part->size = part->capacity = end - start;
    remote_read(memory, start, part->bytes, part->size);
}

// Java 25 keeps these tables outside the code cache.
static void read_tables(struct hotspot_jvm *jvm, struct hotspot_blob *blob, struct buffer *points)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    uint64_t at = blob->address;
    uint32_t points_offset = remote_u32(memory, at + layout->nmethod_points);
    if (jvm->binary.version >= 25) {
        uint64_t fixed = remote_u64(memory, at + layout->nmethod_immutable_data);
        uint64_t changing = remote_u64(memory, at + layout->blob_mutable_data);
        uint64_t scopes = fixed + remote_u32(memory, at + layout->nmethod_scopes);
        read_part(memory, fixed + points_offset, scopes, points);
        read_part(memory, scopes, fixed + remote_u32(memory, at + layout->nmethod_immutable_size),
                  &blob->scopes);
        read_part(memory, changing + remote_u32(memory, at + layout->blob_relocation_size),
                  changing + remote_u32(memory, at + layout->blob_mutable_size), &blob->metadata);
    } else {
        uint64_t scopes = read_place(jvm, at, layout->nmethod_scopes);
        read_part(memory, at + remote_u32(memory, at + layout->nmethod_metadata), scopes,
                  &blob->metadata);
        read_part(memory, scopes, at + points_offset, &blob->scopes);
        read_part(memory, at + points_offset,
                  at + remote_u32(memory, at + layout->nmethod_dependencies), points);
    }
}

// The table starts and ends with points that are outside the code, and some others have no scope.
static void take_points(const struct hotspot_layout *layout, struct hotspot_blob *blob,
                        const struct buffer *table)
{
    struct cursor rest = cursor_over(table->bytes, table->size);
    while (layout->point_size && rest.left >= layout->point_size) {
        struct cursor offset = rest, scope = rest;
        cursor_bytes(&rest, layout->point_size);
        cursor_bytes(&offset, layout->point_offset);
        cursor_bytes(&scope, layout->point_scope);
        struct hotspot_point point = {cursor_u32(&offset), cursor_u32(&scope)};
        if (point.scope && point.offset <= blob->code_end - blob->code)
            vector_push(&blob->points, point);
    }
}

static void read_nmethod(struct hotspot_jvm *jvm, struct hotspot_blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    uint64_t at = blob->address;
    blob->method = remote_u64(memory, at + layout->nmethod_method);
    if (blob->kind == HOTSPOT_WRAPPER)
        return;
    blob->level = remote_number(memory, at + layout->nmethod_level, 1);
    if ((int32_t)remote_u32(memory, at + layout->nmethod_entry_bci) >= 0)
        blob->entry = remote_u64(memory, at + layout->nmethod_osr_entry);
    else if (jvm->binary.version >= 25)
        blob->entry = blob->code + remote_number(memory, at + layout->nmethod_entry, 2);
    else
        blob->entry = remote_u64(memory, at + layout->nmethod_entry);
    blob->frame_complete =
        blob->code + (int16_t)remote_number(memory, at + layout->blob_frame_complete, 2);
    blob->stubs = at + remote_u32(memory, at + layout->nmethod_stubs);
    blob->deopt_handlers[0] = read_place(jvm, at, layout->nmethod_deopt);
    blob->deopt_handlers[1] = read_place(jvm, at, layout->nmethod_handle_deopt);
    blob->original_pc_offset = remote_u32(memory, at + layout->nmethod_original_pc);
    CLEANUP(buffer_deinit) struct buffer points = {0};
    read_tables(jvm, blob, &points);
    take_points(layout, blob, &points);
}

static enum hotspot_blob_kind kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum hotspot_blob_kind kind;
    } kinds[] = {
        {"nmethod", HOTSPOT_COMPILED},           {"native nmethod", HOTSPOT_WRAPPER},
        {"I2C/C2I adapters", HOTSPOT_ADAPTER},   {"vtable chunks", HOTSPOT_DISPATCH},
        {"InlineCacheBuffer", HOTSPOT_DISPATCH}, {"ExceptionBlob", HOTSPOT_THROWER},
    };
    array_for_each (each, kinds)
        if (!strcmp(name, each->name))
            return each->kind;
    return strstr(name, "unwind_exception") || strstr(name, "rethrow") ? HOTSPOT_THROWER
                                                                       : HOTSPOT_STUB;
}

// A hash that differs for each blob that an address ever holds; 0 if it holds none.
static uint64_t read_identity(struct hotspot_jvm *jvm, uint64_t address, bool is_nmethod)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    uint64_t parts[] = {
        remote_number(memory, address - layout->block_size + layout->block_is_used, 1),
        remote_u64(memory, address + layout->blob_name),
        remote_u32(memory, address + layout->blob_size),
        is_nmethod ? remote_u32(memory, address + layout->nmethod_id) : 0,
    };
    return parts[0] == 1 && !memory->failed ? hash_bytes(parts, sizeof parts) | 1 : 0;
}

static size_t size_of(const struct hotspot_blob *blob)
{
    return sizeof *blob + blob->points.capacity * sizeof *blob->points.items + blob->scopes.size +
           blob->metadata.size;
}

static void destroy(struct hotspot_jvm *jvm, struct hotspot_blob *blob)
{
    if (!blob)
        return;
    jvm->cached_size -= size_of(blob);
    vector_deinit(&blob->points);
    buffer_deinit(&blob->scopes);
    buffer_deinit(&blob->metadata);
    free(blob->name);
    free(blob);
}

static struct hotspot_blob *read_blob(struct hotspot_jvm *jvm, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    char name[128];
    remote_text(memory, remote_u64(memory, address + layout->blob_name), name, sizeof name);
    uint32_t frame_words = remote_u32(memory, address + layout->blob_frame_words);
    struct hotspot_blob *blob = must_allocate(1, sizeof *blob);
    *blob = (struct hotspot_blob){
        .address = address,
        .read_time = clock_now(),
        .read_for = jvm->time,
        .kind = kind_of(name),
        .name = script_function_create(name, ""),
        .code = read_place(jvm, address, layout->blob_code),
        .code_end = address + remote_u32(memory, address + layout->blob_data),
        .frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0,
    };
    blob->identity = read_identity(jvm, address, blob->kind >= HOTSPOT_COMPILED);
    bool is_sound = blob->identity && *name && blob->code > address && blob->code < blob->code_end;
    if (is_sound && blob->kind >= HOTSPOT_COMPILED)
        read_nmethod(jvm, blob);
    jvm->cached_size += size_of(blob);
    if (is_sound && !memory->failed)
        return blob;
    destroy(jvm, blob);
    return NULL;
}

// ---- Finding one ----

// A heap's map has a byte for each segment: how far back to go towards the start of its block.
static uint64_t find_start(struct hotspot_jvm *jvm, const struct hotspot_heap *heap,
                           uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (size_t i = 0; i < MAX_HOPS; i++) {
        uint8_t hop = remote_number(jvm->memory, heap->segment_map + segment, 1);
        if (jvm->memory->failed || hop == FREE_SEGMENT || hop > segment)
            break;
        if (!hop)
            return heap->start + (segment << heap->segment_bits) + jvm->layout.block_size;
        segment -= hop;
    }
    return 0;
}

static bool is_still_there(struct hotspot_jvm *jvm, struct hotspot_blob *blob)
{
    if (blob->life.checked >= jvm->time)
        return true;
    if (jvm->code_changes.changed < blob->read_for) {
        blob->life.checked = jvm->code_changes.checked;
        return true;
    }
    uint64_t now = clock_now();
    if (read_identity(jvm, blob->address, blob->kind >= HOTSPOT_COMPILED) != blob->identity) {
        if (!jvm->memory->failed && blob->life.checked + AFTERLIFE > now)
            jvm->code_changes.last_loss = now;
        return false;
    }
    blob->life.checked = now;
    blob->read_for = jvm->time;
    return true;
}

static bool holds(const struct hotspot_blob *blob, uint64_t address)
{
    return blob && address >= blob->code && address < blob->code_end;
}

// For a process that has exited, whose map of segments has gone.
static struct hotspot_blob *search_cache(const struct hotspot_jvm *jvm, uint64_t address)
{
    struct hotspot_blob *newest = NULL;
    map_for_each (entry, &jvm->blobs) {
        struct hotspot_blob *blob = entry->pointer;
        if (holds(blob, address) && (!newest || blob->life.checked > newest->life.checked))
            newest = blob;
    }
    return newest;
}

// A JVM whose code cache is full frees code, and uses its place again, within milliseconds.
static bool is_short_of_room(const struct hotspot_jvm *jvm)
{
    return jvm->code_changes.last_loss && jvm->code_changes.last_loss + SHORTAGE > jvm->time;
}

// If it has gone from a JVM that is still there, other code may have come and gone after it.
static const struct hotspot_blob *if_lately_seen(const struct hotspot_jvm *jvm,
                                                 const struct hotspot_blob *blob)
{
    return blob && jvm->memory->failed && !is_short_of_room(jvm) &&
                   blob->life.checked + AFTERLIFE > jvm->time
               ? blob
               : NULL;
}

const struct hotspot_blob *hotspot_blob_at(struct hotspot_jvm *jvm, uint64_t address)
{
    const struct hotspot_heap *heap = hotspot_jvm_heap_at(jvm, address);
    if (!heap)
        return NULL;
    jvm->memory->failed = false;
    uint64_t segment = address >> heap->segment_bits << heap->segment_bits;
    struct hotspot_blob *last = map_get_pointer(&jvm->blobs, map_get(&jvm->segments, segment));
    if (!holds(last, address))
        last = NULL;
    else if (is_still_there(jvm, last))
        return last;

    uint64_t start = find_start(jvm, heap, address);
    if (!start)
        return if_lately_seen(jvm,
                              last || !jvm->memory->failed ? last : search_cache(jvm, address));
    struct hotspot_blob *blob = map_get_pointer(&jvm->blobs, start);
    if (!blob || !is_still_there(jvm, blob)) {
        struct hotspot_blob *fresh = read_blob(jvm, start), *replaced = last ?: blob;
        if (!fresh)
            return if_lately_seen(jvm, last);
        fresh->life = hotspot_life_begin(jvm, replaced ? &replaced->life : NULL);
        if (is_short_of_room(jvm) && fresh->kind >= HOTSPOT_COMPILED) {
            hotspot_jvm_count_code_changes(jvm);
            fresh->life.start = MAX(fresh->life.start, jvm->code_changes.changed);
        }
        destroy(jvm, blob);
        map_put_pointer(&jvm->blobs, start, blob = fresh);
    }
    map_put(&jvm->segments, segment, start);
    return holds(blob, address) ? blob : NULL;
}

void hotspot_blobs_forget(struct hotspot_jvm *jvm, uint64_t time)
{
    struct map kept = {0};
    map_for_each (entry, &jvm->blobs) {
        struct hotspot_blob *blob = entry->pointer;
        if (blob->life.checked < time)
            destroy(jvm, blob);
        else
            map_put_pointer(&kept, entry->key, blob);
    }
    map_deinit(&jvm->blobs);
    map_deinit(&jvm->segments);
    jvm->blobs = kept;
}

// ---- Scopes ----

const struct hotspot_point *hotspot_blob_next_point(const struct hotspot_blob *blob, uint64_t pc)
{
    size_t low = 0, high = blob->points.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (blob->code + blob->points.items[middle].offset < pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low < blob->points.count ? &blob->points.items[low] : NULL;
}

bool hotspot_blob_has_point_at(const struct hotspot_blob *blob, uint64_t pc)
{
    const struct hotspot_point *point = hotspot_blob_next_point(blob, pc);
    return hotspot_blob_is_deopt_handler(blob, pc) || (point && blob->code + point->offset == pc);
}

// Methods are counted from 1, and so are bytecodes, since 0 stands for a method's entry.
bool hotspot_blob_read_scope(const struct hotspot_blob *blob, uint32_t offset, unsigned version,
                             struct hotspot_scope *scope)
{
    if (offset >= blob->scopes.size)
        return false;
    struct cursor data = cursor_over(blob->scopes.bytes + offset, blob->scopes.size - offset);
    scope->caller = hotspot_read_number(&data, version);
    uint32_t method = hotspot_read_number(&data, version) - 1;
    uint32_t index = hotspot_read_number(&data, version);
    if (data.failed || scope->caller >= offset || method >= blob->metadata.size / sizeof(uint64_t))
        return false;
    scope->index = index <= UINT16_MAX && index ? index - 1 : 0;
    memcpy(&scope->method, blob->metadata.bytes + method * sizeof(uint64_t), sizeof(uint64_t));
    return true;
}
