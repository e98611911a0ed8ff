#include "runtime/hotspot/stubs.h"

enum {
    MAX_STUBS = 2048
};

// A StubCodeDesc, which the JVM's tables do not describe, is a row of words: the next one, a group,
// a name, an index in Java 8 only, a start and an end.
enum {
    NEXT = 0,
    NAME = 2,
    START = 3,
};

void hotspot_stubs_forget(struct hotspot_jvm *jvm)
{
    vector_for_each (stub, &jvm->stubs)
        free(stub->name);
    vector_deinit(&jvm->stubs);
}

// New ones join the front of the list, and have no end until they have been generated.
static void update(struct hotspot_jvm *jvm)
{
    struct remote *memory = jvm->memory;
    memory->failed = false;
    uint64_t next = remote_u64(memory, jvm->bias + jvm->binary.variables.stub_list), newest = 0;
    for (size_t i = 0; next && next != jvm->newest_stub && i < MAX_STUBS; i++) {
        uint64_t words[START + 3], *range = words + START + (jvm->binary.version == 8);
        char name[96];
        if (jvm->stubs.count == MAX_STUBS ||
            !remote_read(memory, next, words, (range + 2 - words) * sizeof *words) ||
            !remote_text(memory, words[NAME], name, sizeof name))
            break;
        if (range[0] < range[1] && hotspot_jvm_heap_at(jvm, range[0])) {
            vector_push(&jvm->stubs, (struct hotspot_stub){range[0], range[1],
                                                           script_function_create(name, "")});
            newest = newest ?: next;
        }
        next = words[NEXT];
    }
    jvm->newest_stub = newest ?: jvm->newest_stub;
}

static const struct hotspot_stub *search(const struct hotspot_jvm *jvm, uint64_t address)
{
    // The oldest come last, and the call stub is among them.
    for (size_t i = jvm->stubs.count; i--;)
        if (address >= jvm->stubs.items[i].start && address < jvm->stubs.items[i].end)
            return &jvm->stubs.items[i];
    return NULL;
}

const struct hotspot_stub *hotspot_stub_at(struct hotspot_jvm *jvm, uint64_t address)
{
    const struct hotspot_stub *stub = search(jvm, address);
    if (stub || !jvm->binary.variables.stub_list)
        return stub;
    update(jvm);
    return search(jvm, address);
}
