#include "runtime/gdb_jit/gdb_jit.h"

#include "elf/symbol_lookup.h"
#include "elf/symbol_table.h"
#include "runtime/gdb_jit/list.h"

#define DESCRIPTOR_NAME "__jit_debug_descriptor"

struct gdb_jit {
    struct jit_list list;
    uint64_t time;   // at which the code of the sample being walked is known to have been running
    bool has_listed; // an ELF object
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    (void)error;
    // Its version must be set statically, which puts it in .data.
    uint64_t address = symbol_lookup_exported(binary, DESCRIPTOR_NAME)
                           ?: symbol_table_find_variable(binary, DESCRIPTOR_NAME, ".data",
                                                         sizeof(struct jit_descriptor));
    return address ? memcpy(must_allocate(1, sizeof address), &address, sizeof address) : NULL;
}

static void *attach(const void *layout, uint64_t bias)
{
    struct gdb_jit *jit = must_allocate(1, sizeof *jit);
    jit->list =
        (struct jit_list){*(const uint64_t *)layout + bias, .lock = PTHREAD_MUTEX_INITIALIZER};
    return jit;
}

static void detach(void *state)
{
    jit_list_deinit(&((struct gdb_jit *)state)->list);
    free(state);
}

// Compilers, graphics drivers and many runtimes have a descriptor, and never list an ELF object.
// A list that has had an object will have more, even if it is empty now.
static bool wants_holding(void *state, struct remote *memory)
{
    struct gdb_jit *jit = state;
    if (jit->has_listed)
        return true;
    uint64_t entry =
        remote_u64(memory, jit->list.address + offsetof(struct jit_descriptor, first_entry));
    char magic[SELFMAG];
    jit->has_listed =
        entry &&
        remote_read(memory, remote_u64(memory, entry + offsetof(struct jit_entry, image)), magic,
                    SELFMAG) &&
        !memcmp(magic, ELFMAG, SELFMAG);
    return jit->has_listed;
}

// Code cannot be unloaded while a held thread is in it, so the time of this look can stand for the
// sample's.
static bool glance(void *state, struct remote *memory, const struct runtime_thread *thread,
                   struct script_stack *stack)
{
    (void)thread;
    stack->evidence = jit_list_glance(&((struct gdb_jit *)state)->list, memory);
    return true;
}

static void begin_walk(void *state, const struct runtime_thread *thread,
                       const struct script_stack *stack)
{
    ((struct gdb_jit *)state)->time = stack->evidence ?: thread->time;
}

static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct gdb_jit *jit = state;
    bool is_loaded;
    struct jit_object *object = jit_list_find(&jit->list, memory, address, jit->time, &is_loaded);
    return object && jit_object_find_code(object, address, code);
}

static bool name_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        const struct runtime_walk *walk, struct script_stack *stack)
{
    struct gdb_jit *jit = state;
    jit_list_sweep(&jit->list, memory, thread->time);
    for (size_t i = 0; i < walk->depth; i++) {
        if (!runtime_is_unnamed(walk, i))
            continue;
        bool is_loaded;
        struct jit_object *object = jit_list_find(
            &jit->list, memory, unwind_frame_address(&walk->frames[i]), jit->time, &is_loaded);
        if (object)
            jit_object_add_frames(object, walk, i, is_loaded, stack);
    }
    return true;
}

const struct runtime gdb_jit_runtime = {
    .name = "GDB JIT interface",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = glance,
    .complete = name_frames,
    .find_code = find_code,
    .begin_walk = begin_walk,
    .wants_holding = wants_holding,
    .only_names = true,
};
