// What is known of one JVM.
//
// Its memory is read some milliseconds after a sample, by when a class may have been unloaded and
// another put at the same addresses. So each cached method and blob has a `struct hotspot_life`,
// and names only the samples that are known to fall within it.
#pragma once

#include "base/map.h"
#include "runtime/hotspot/layout.h"

#define HOTSPOT_MAX_HEAPS 4

struct hotspot_life {
    uint64_t start;   // it has been at its address since this time at the latest
    uint64_t checked; // and was still there at this time
};

struct hotspot_heap {
    uint64_t start, end, segment_map;
    unsigned segment_bits;
};

struct hotspot_jvm {
    struct hotspot_binary binary;
    uint64_t bias;
    struct hotspot_layout layout;
    bool has_layout;
    uint64_t next_try; // to read the layout and the heaps

    // The sample that is being handled.
    struct remote *memory;
    uint64_t time;

    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    size_t heap_count;
    uint64_t call_stub_return;     // where Java code returns to native code
    uint64_t continuation_barrier; // where it returns to frozen frames; 0 if that is not known

    struct {
        uint64_t address; // of the JVM's count of unloaded classes; 0 under -XX:-UsePerfData
        uint64_t count;
        uint64_t checked;          // when it was last looked for
        uint64_t known_until;      // it is taken to have had that value until then
        uint64_t changed, earlier; // when it was last found to differ, and the time before
        bool is_lone;              // that last change was by one class
    } unloading;

    // A count that moves before code that has been seen to run can be replaced.
    struct {
        uint64_t address; // 0 under -XX:-UsePerfData
        uint64_t count, checked, changed;
        uint64_t last_loss; // when code that had lately run was found to have gone
    } code_changes;

    struct map methods, blobs; // by address
    struct map segments;       // the address of the blob that was last found in each
    size_t cached_size;        // of the methods and blobs, in bytes

    // See hotspot_step_count_pushed. By a hash of the blob and the address, wrapping around.
    struct hotspot_pushed {
        uint64_t key;
        uint32_t size;
    } pushed[2048];

    struct hotspot_interpreter *interpreter; // null until it has been met
    VECTOR(struct hotspot_stub) stubs;
    uint64_t newest_stub; // the address of its descriptor
};

// Call it before anything else is asked about a sample. Fails until the JVM has a code cache.
bool hotspot_jvm_begin(struct hotspot_jvm *jvm, struct remote *memory, uint64_t time);

// Null unless the address is in the code cache.
const struct hotspot_heap *hotspot_jvm_heap_at(const struct hotspot_jvm *jvm, uint64_t address);

// Reads that count again. No code that is there now has replaced other code since
// `code_changes.changed`.
void hotspot_jvm_count_code_changes(struct hotspot_jvm *jvm);

// The life of what has just been read for the first time. `replaced` is that of what was last seen
// at its address, or null.
struct hotspot_life hotspot_life_begin(struct hotspot_jvm *jvm,
                                       const struct hotspot_life *replaced);

// Whether it is known to have been at its address at the time of the sample.
bool hotspot_life_covers_sample(const struct hotspot_jvm *jvm, const struct hotspot_life *life);

// A number in HotSpot's UNSIGNED5 coding, which from Java 20 avoids zero bytes.
uint32_t hotspot_read_number(struct cursor *cursor, unsigned version);
