#include "runtime/hotspot/jvm.h"

#include <sys/param.h>

#include "base/clock.h"

#define RETRY_PAUSE (5 * MILLISECOND)
#define LONGEST_RETRY_PAUSE SECOND

// A change this close to a sample is taken as a sign that more may have followed.
#define RECENT SECOND

enum {
    MAX_COUNTERS = 4096,
};

static void add_heap(struct hotspot_jvm *jvm, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    struct hotspot_heap heap = {
        remote_u64(memory, address + layout->heap_memory + layout->space_start),
        remote_u64(memory, address + layout->heap_memory + layout->space_end),
        remote_u64(memory, address + layout->heap_segment_map + layout->space_start),
        remote_u32(memory, address + layout->heap_segment_bits),
    };
    if (!memory->failed && heap.start < heap.end && heap.segment_bits < 16)
        jvm->heaps[jvm->heap_count++] = heap;
}

static void find_heaps(struct hotspot_jvm *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    if (jvm->binary.version == 8) {
        add_heap(jvm, remote_u64(memory, layout->only_heap));
        return;
    }
    uint64_t array = remote_u64(memory, layout->heaps);
    uint64_t items = remote_u64(memory, array + layout->array_items);
    uint32_t count = remote_u32(memory, array + layout->array_length);
    for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++)
        add_heap(jvm, remote_u64(memory, items + i * sizeof(uint64_t)));
}

// The JVM makes its performance counters before its code cache. It frees code only once it has
// searched the stacks for it at a safepoint. Java 17 can search without one, so there it is the
// arrival of new code that counts.
static void find_counters(struct hotspot_jvm *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    const char *code_changes =
        jvm->binary.version == 17 ? "sun.ci.totalCompiles" : "sun.rt.safepoints";
    uint64_t counters = remote_u64(memory, layout->counters);
    uint64_t entry = counters + remote_u32(memory, counters + layout->counters_first);
    uint32_t count = remote_u32(memory, counters + layout->counters_count);
    for (size_t i = 0; i < MIN(count, MAX_COUNTERS) && !memory->failed; i++) {
        char name[32];
        remote_text(memory, entry + remote_u32(memory, entry + layout->counter_name), name,
                    sizeof name);
        uint64_t value = entry + remote_u32(memory, entry + layout->counter_value);
        if (!strcmp(name, "java.cls.unloadedClasses") && !jvm->unloading.address) {
            jvm->unloading.address = value;
            jvm->unloading.count = remote_u64(memory, value);
        } else if (!strcmp(name, code_changes)) {
            jvm->code_changes.address = value;
        }
        entry += remote_u32(memory, entry + layout->counter_size);
    }
}

static bool start(struct hotspot_jvm *jvm)
{
    if (jvm->time < jvm->next_try)
        return false;
    if (!jvm->has_layout)
        jvm->has_layout = hotspot_layout_read(&jvm->layout, &jvm->binary, jvm->bias, jvm->memory);
    jvm->next_try = jvm->time + (jvm->has_layout ? RETRY_PAUSE : LONGEST_RETRY_PAUSE);
    if (jvm->has_layout)
        find_heaps(jvm);
    if (jvm->heap_count)
        find_counters(jvm);
    return jvm->heap_count;
}

// It goes past the cache of blocks, since a count must be read after whatever it vouches for.
static bool read_count(const struct hotspot_jvm *jvm, uint64_t address, uint64_t *count)
{
    return remote_read_fresh(jvm->memory, address, count, sizeof *count);
}

static void check_unloading(struct hotspot_jvm *jvm)
{
    uint64_t count = 0, address = jvm->unloading.address, changed = jvm->unloading.changed;
    uint64_t last_look = jvm->unloading.checked, now = jvm->unloading.checked = clock_now();
    if (address && !read_count(jvm, address, &count)) {
        // It has exited. If it was not unloading classes, its last moments are taken to be alike.
        if (jvm->unloading.known_until == last_look && (!changed || changed + RECENT < last_look))
            jvm->unloading.known_until += RECENT;
        return;
    }
    jvm->unloading.known_until = now;
    if (count == jvm->unloading.count)
        return;
    jvm->unloading.is_lone = count == jvm->unloading.count + 1;
    jvm->unloading.count = count;
    jvm->unloading.earlier = changed;
    jvm->unloading.changed = jvm->unloading.checked = jvm->unloading.known_until = clock_now();
}

void hotspot_jvm_count_code_changes(struct hotspot_jvm *jvm)
{
    uint64_t count = 0, address = jvm->code_changes.address;
    if (!address || !read_count(jvm, address, &count) || count != jvm->code_changes.count)
        jvm->code_changes.changed = clock_now();
    jvm->code_changes.count = count;
}

static void check_code_changes(struct hotspot_jvm *jvm)
{
    // The compilers make their counters late.
    if (!jvm->code_changes.address && jvm->unloading.address && jvm->time >= jvm->next_try) {
        jvm->next_try = jvm->time + LONGEST_RETRY_PAUSE;
        find_counters(jvm);
    }
    jvm->code_changes.checked = clock_now();
    hotspot_jvm_count_code_changes(jvm);
}

bool hotspot_jvm_begin(struct hotspot_jvm *jvm, struct remote *memory, uint64_t time)
{
    jvm->memory = memory;
    jvm->time = time;
    if (!jvm->heap_count && !start(jvm))
        return false;
    if (jvm->code_changes.checked < time) {
        check_code_changes(jvm);
        check_unloading(jvm);
        if (!jvm->call_stub_return)
            jvm->call_stub_return = remote_u64(memory, jvm->layout.call_stub_return);
        if (!jvm->continuation_barrier && jvm->binary.variables.barrier)
            jvm->continuation_barrier =
                remote_u64(memory, jvm->bias + jvm->binary.variables.barrier);
    }
    return true;
}

const struct hotspot_heap *hotspot_jvm_heap_at(const struct hotspot_jvm *jvm, uint64_t address)
{
    for (const struct hotspot_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

// A class is counted as unloaded before its memory is freed. So whatever is at an address now is
// all that has been there since the count last changed.
struct hotspot_life hotspot_life_begin(struct hotspot_jvm *jvm, const struct hotspot_life *replaced)
{
    check_unloading(jvm);
    uint64_t now = jvm->unloading.checked;
    bool is_contested = replaced && replaced->checked + RECENT > jvm->time;
    return (struct hotspot_life){is_contested ? now : jvm->unloading.changed, now};
}

bool hotspot_life_covers_sample(const struct hotspot_jvm *jvm, const struct hotspot_life *life)
{
    // With no unloading since it was last seen, there is nothing to take its place.
    uint64_t end = jvm->unloading.changed <= life->checked
                       ? MAX(life->checked, jvm->unloading.known_until)
                       : life->checked;
    return jvm->time >= life->start && jvm->time <= end;
}

uint32_t hotspot_read_number(struct cursor *cursor, unsigned version)
{
    enum {
        FIRST_HIGH_BYTE = 192, // more bytes follow one of these
        BITS_PER_BYTE = 6,
        MOST_BYTES = 5,
    };
    uint32_t number = 0, lowest = version >= 20;
    for (unsigned i = 0; i < MOST_BYTES; i++) {
        uint32_t byte = cursor_number(cursor, 1);
        number += (byte - lowest) << BITS_PER_BYTE * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return number;
}
