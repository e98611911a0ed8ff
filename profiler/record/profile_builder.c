#include "record/profile_builder.h"

#include <sys/param.h>

#include "base/hash.h"
#include "elf/debug_search.h"
#include "elf/frame_tables.h"
#include "record/cgroup_labels.h"
#include "record/jit_frames.h"
#include "record/script_places.h"
#include "record/walker.h"

// The outer frames of a recent stack, up to the first that is generated or runs a script. A
// thread's next stack mostly begins with the same ones, and comparing is far cheaper than looking
// up.
struct recent_stack {
    uint64_t space;                     // a process's serial, and the revision of its address space
    VECTOR(struct recent_frame) frames; // root first
};

struct recent_frame {
    uint64_t address;
    uint32_t stack;
};

// A frame that is not generated, by its address in memory. Most of a sample's frames are out of the
// processor's caches, and these can all be fetched at once.
struct known_frame {
    uint64_t space, address;
    uint32_t frame;
};

struct profile_builder {
    struct profile profile;
    struct jit_frames_output output;
    struct symbolizer *symbolizer;
    size_t unanswered;
    VECTOR(struct symbol_request) provisional; // these retain their binaries

    uint32_t kernel;          // its object
    struct map plain_places;  // by a hash of their function's extent
    struct map objects;       // by the process table's; see add_object
    VECTOR(uint8_t) runtimes; // by the profile's object: the `enum runtime_id` that it belongs to
    struct script_places scripts;
    struct map hosts;                      // the native frames that have run a script's
    struct map threads;                    // by serial: its cgroup's id, and the profile's thread
    struct map jit_frames;                 // by process serial
    struct recent_stack recent_stacks[64]; // by thread serial, wrapping around
    struct known_frame known_frames[8192];

    bool labels_cgroups;
    struct cgroup_labels cgroup_labels;
};

struct profile_builder *profile_builder_create(FILE *stream, struct symbolizer *symbolizer,
                                               uint64_t start_time, bool keeps_code)
{
    struct profile_builder *builder = must_allocate(1, sizeof *builder);
    struct profile *profile = &builder->profile;
    profile_init(profile);
    builder->symbolizer = symbolizer;
    builder->scripts = (struct script_places){profile, .keeps_code = keeps_code};
    builder->output = (struct jit_frames_output){
        .profile = profile,
        .journal = journal_create(profile, stream),
        .start_time = start_time,
        .keeps_code = keeps_code,
    };
    return builder;
}

static void forget_jit_frames(struct profile_builder *builder)
{
    map_for_each (entry, &builder->jit_frames)
        jit_frames_destroy(entry->pointer);
    map_deinit(&builder->jit_frames);
}

void profile_builder_destroy(struct profile_builder *builder)
{
    if (!builder)
        return;
    forget_jit_frames(builder);
    array_for_each (recent, builder->recent_stacks)
        vector_deinit(&recent->frames);
    vector_for_each (request, &builder->provisional)
        binary_release(request->binary);
    vector_deinit(&builder->provisional);
    vector_deinit(&builder->runtimes);
    script_places_deinit(&builder->scripts);
    map_deinit(&builder->threads);
    map_deinit(&builder->hosts);
    cgroup_labels_deinit(&builder->cgroup_labels);
    map_deinit(&builder->objects);
    map_deinit(&builder->plain_places);
    journal_destroy(builder->output.journal);
    profile_deinit(&builder->profile);
    free(builder);
}

void profile_builder_label_cgroups(struct profile_builder *builder)
{
    builder->labels_cgroups = true;
    cgroup_tree_init(&builder->cgroup_labels.tree);
}

struct profile *profile_builder_profile(struct profile_builder *builder)
{
    return &builder->profile;
}

// A binary is one object for all processes. Generated code is one for each.
static uint32_t add_object(struct profile_builder *builder, const struct process *process,
                           const struct object *object)
{
    bool is_generated = object->kind == OBJECT_GENERATED;
    uint64_t key = map_key_pair(is_generated ? process->serial : 0, object->serial);
    uint32_t id = map_get(&builder->objects, key);
    if (id)
        return id;

    AUTO_FREE char *build_id = object->binary ? binary_build_id_text(object->binary) : NULL;
    struct profile_object added = {
        .path = profile_add_string(&builder->profile, object->name),
        .build_id = profile_add_string(&builder->profile, build_id),
        .kind = is_generated ? PROFILE_JIT : PROFILE_NATIVE,
    };
    if (object->kind == OBJECT_MISSING && object->failure)
        profile_warn(&builder->profile, "%s could not be opened (%s), so its frames have no names.",
                     object->name, strerror(object->failure));
    if (object->runtime_problem)
        profile_warn(&builder->profile, "%s", object->runtime_problem);
    if (!added.build_id)
        added.serial = is_generated ? process->serial : object->serial;
    id = profile_add_object(&builder->profile, added);
    vector_resize(&builder->runtimes, builder->profile.objects.count);
    builder->runtimes.items[id] = object->binary ? runtime_of_file(object->name) : RUNTIME_UNKNOWN;
    map_put(&builder->objects, key, id);
    return id;
}

static uint32_t add_kernel_object(struct profile_builder *builder, const char *name)
{
    struct profile_object object = {.path = profile_add_string(&builder->profile, name),
                                    .kind = PROFILE_KERNEL};
    return profile_add_object(&builder->profile, object);
}

static void ask(struct profile_builder *builder, struct binary *binary, uint64_t address,
                uint32_t frame)
{
    builder->unanswered++;
    symbolizer_ask(builder->symbolizer,
                   (struct symbol_request){binary, address, builder, .frame = frame});
}

// `binary` is null for the kernel.
static uint32_t add_frame_to_name(struct profile_builder *builder, struct profile_frame frame,
                                  struct binary *binary)
{
    size_t known = builder->profile.frames.count;
    uint32_t id = profile_add_frame(&builder->profile, frame);
    if (id == known)
        ask(builder, binary, frame.address, id);
    return id;
}

static struct jit_frames *jit_frames_of(struct profile_builder *builder, struct process *process)
{
    struct jit_frames *frames = map_get_pointer(&builder->jit_frames, process->serial);
    if (!frames) {
        frames = jit_frames_create(process->walker->jit, &builder->output);
        map_put_pointer(&builder->jit_frames, process->serial, frames);
    }
    return frames;
}

static bool holds(const struct region *region, uint64_t address)
{
    return region && address >= region->start && address < region->end;
}

// Cuts the thread's last stack back to what this one shares with it.
static struct recent_stack *shared_with_last(struct profile_builder *builder,
                                             const struct thread *thread,
                                             const struct call_stack *stack)
{
    struct recent_stack *recent =
        &builder->recent_stacks[thread->serial % ARRAY_LENGTH(builder->recent_stacks)];
    uint64_t space = map_key_pair(thread->process->serial, thread->process->space.revision);
    size_t most = recent->space == space ? MIN(recent->frames.count, stack->user_depth) : 0,
           shared = 0;
    if (stack->script_depth)
        most = MIN(most,
                   stack->user_depth - MIN(stack->user_depth,
                                           stack->script_frames[stack->script_depth - 1].host + 1));
    while (shared < most &&
           recent->frames.items[shared].address ==
               unwind_frame_address(&stack->user_frames[stack->user_depth - 1 - shared]))
        shared++;
    recent->space = space;
    recent->frames.count = shared;
    return recent;
}

static struct known_frame *known_frame_at(struct profile_builder *builder, uint64_t address)
{
    return &builder->known_frames[hash_number(address) % ARRAY_LENGTH(builder->known_frames)];
}

// Counts it in `*unnamed` if it is generated code that has no name.
static uint32_t add_walked_frame(struct profile_builder *builder, struct process *process,
                                 const struct call_stack *stack, uint64_t address,
                                 const struct region *region, size_t *unnamed)
{
    struct profile *profile = &builder->profile;
    struct profile_frame frame = {.address = address};
    if (!region)
        return profile_add_frame(profile, frame);
    frame.object = add_object(builder, process, region->object);
    if (region->object->kind == OBJECT_GENERATED) {
        // An executable stack must never be kept as code.
        bool wants_code = !region->is_stack && !holds(region, stack->user_frames[0].sp);
        uint32_t id = profile_add_frame(profile, frame);
        *unnamed += !jit_frames_note(jit_frames_of(builder, process), id, wants_code, region->time,
                                     stack->time);
        return id;
    }
    frame.address -= region->bias;
    frame.kind = runtime_runs_scripts(builder->runtimes.items[frame.object]) ? PROFILE_FRAME_RUNTIME
                                                                             : PROFILE_FRAME_CODE;
    return region->object->binary ? add_frame_to_name(builder, frame, region->object->binary)
                                  : profile_add_frame(profile, frame);
}

// A script's frames follow their host. The calls that are inlined there were made for the innermost
// of those, and would stand above them all, so a host is named without them.
static void note_host(struct profile_builder *builder, const struct process *process,
                      uint64_t address, uint32_t frame, bool may_be_named)
{
    if (map_get(&builder->hosts, frame))
        return;
    map_put(&builder->hosts, frame, true);
    const struct region *region = address_space_find(&process->space, address);
    if (may_be_named && region && region->object->binary)
        ask(builder, region->object->binary, address - region->bias, frame);
}

static uint32_t add_user_frames(struct profile_builder *builder, const struct thread *thread,
                                const struct call_stack *stack)
{
    struct process *process = thread->process;
    struct recent_stack *recent = shared_with_last(builder, thread, stack);
    const struct script_frame *scripts = stack->script_frames;
    const struct region *region = NULL;
    uint32_t id = recent->frames.count ? vector_last(&recent->frames).stack : 0;
    size_t generated = 0, unnamed = 0, scripts_left = stack->script_depth;
    for (size_t i = stack->user_depth - recent->frames.count; i--;)
        __builtin_prefetch(known_frame_at(builder, unwind_frame_address(&stack->user_frames[i])));
    for (size_t i = stack->user_depth - recent->frames.count;; i--) {
        while (scripts_left && scripts[scripts_left - 1].host >= i)
            id = profile_add_stack(
                &builder->profile, id,
                script_places_add_frame(&builder->scripts, process, stack, &scripts_left));
        if (!i)
            break;
        if (scripts_left && scripts[scripts_left - 1].host == i - 1 &&
            scripts[scripts_left - 1].is_host)
            continue;
        uint64_t address = unwind_frame_address(&stack->user_frames[i - 1]);
        struct known_frame *known = known_frame_at(builder, address);
        uint32_t frame =
            known->address == address && known->space == recent->space ? known->frame : 0;
        size_t known_frames = builder->profile.frames.count;
        if (!frame) {
            if (!holds(region, address))
                region = address_space_find(&process->space, address);
            frame = add_walked_frame(builder, process, stack, address, region, &unnamed);
            if (region && region->object->kind == OBJECT_GENERATED)
                generated++;
            else
                *known = (struct known_frame){recent->space, address, frame};
        }
        if (scripts_left && scripts[scripts_left - 1].host == i - 1)
            note_host(builder, process, address, frame, frame < known_frames);
        id = profile_add_stack(&builder->profile, id, frame);
        if (!generated && scripts_left == stack->script_depth)
            vector_push(&recent->frames, (struct recent_frame){address, id});
    }
    if (stack->script_depth)
        jit_names_note_script_sample(process->walker->jit);
    // A runtime's reader would have named this code, had the sample been held.
    bool is_missed = stack->has_runtime && stack->end == PROFILE_END_NO_SCRIPT;
    if (generated)
        jit_names_note_sample(process->walker->jit, !unnamed || is_missed, stack->time);
    uint32_t leaf = builder->profile.frames.items[builder->profile.stacks.items[id].frame].object;
    if (leaf < builder->runtimes.count && builder->runtimes.items[leaf] && !stack->has_runtime)
        jit_names_note_runtime_sample(process->walker->jit, builder->runtimes.items[leaf]);
    return id;
}

uint32_t profile_builder_add_stack(struct profile_builder *builder, const struct thread *thread,
                                   const struct call_stack *stack)
{
    uint32_t id = add_user_frames(builder, thread, stack);
    if (stack->kernel_depth && !builder->kernel)
        builder->kernel = add_kernel_object(builder, "[kernel]");
    for (size_t i = stack->kernel_depth; i--;) {
        // All but the first are return addresses.
        struct profile_frame frame = {stack->kernel_chain[i] - (i > 0), .object = builder->kernel};
        id = profile_add_stack(&builder->profile, id, add_frame_to_name(builder, frame, NULL));
    }
    return id;
}

static struct profile_thread describe(struct profile_builder *builder, const struct thread *thread)
{
    return (struct profile_thread){
        .pid = thread->process->pid,
        .tid = thread->tid,
        .process_name = profile_add_string(&builder->profile, thread->process->name),
        .name = profile_add_string(&builder->profile, thread->name),
        .labels = builder->labels_cgroups
                      ? cgroup_labels_of(&builder->cgroup_labels, thread, &builder->profile)
                      : 0,
    };
}

void profile_builder_add_sample(struct profile_builder *builder, const struct thread *thread,
                                struct profile_sample sample)
{
    // A thread that is moved to another cgroup goes on under other labels.
    uint32_t cgroup = builder->labels_cgroups ? thread->cgroup : 0;
    uint64_t known = map_get(&builder->threads, thread->serial);
    sample.thread = (uint32_t)known;
    if (!known || known != map_key_pair(cgroup, sample.thread)) {
        sample.thread = profile_add_thread(&builder->profile, describe(builder, thread));
        map_put(&builder->threads, thread->serial, map_key_pair(cgroup, sample.thread));
    }
    sample.time -= MIN(builder->output.start_time, sample.time);
    profile_add_sample(&builder->profile, sample);
}

void profile_builder_rename_thread(struct profile_builder *builder, const struct thread *thread)
{
    uint32_t id = map_get(&builder->threads, thread->serial);
    if (!id)
        return;
    builder->profile.threads.items[id] = describe(builder, thread);
    journal_update_thread(builder->output.journal, id);
}

void profile_builder_forget_thread(struct profile_builder *builder, const struct thread *thread)
{
    map_remove(&builder->threads, thread->serial);
}

void profile_builder_end_process(struct profile_builder *builder, const struct process *process,
                                 uint64_t time)
{
    struct jit_frames *frames = map_get_pointer(&builder->jit_frames, process->serial);
    if (!frames)
        return;
    jit_frames_revise(frames, time);
    jit_frames_destroy(frames);
    map_remove(&builder->jit_frames, process->serial);
}

static uint32_t add_named_place(struct profile *profile, uint32_t object,
                                const struct symbol *symbol)
{
    uint32_t id = 0;
    for (size_t i = symbol->count; i--;) {
        const struct symbol_call *call = &symbol->calls[i];
        struct profile_function function = {
            .start = id ? 0 : symbol->start,
            .size = id ? 0 : symbol->size,
            .name = profile_add_string(profile, call->name),
            .whole_name = profile_add_string(profile, call->whole_name),
            .object = object,
        };
        struct profile_place place = {
            .function = profile_add_function(profile, function),
            .file = profile_add_string(profile, call->file),
            .line = call->line,
            .caller = id,
        };
        id = profile_add_place(profile, place);
    }
    return id;
}

// Code without lines has one place for its whole function, which most answers find there already.
static uint32_t add_answered_place(struct profile_builder *builder, uint32_t object,
                                   const struct symbol_request *answer)
{
    struct symbol shown = answer->symbol, *symbol = &shown;
    if (answer->is_named && map_get(&builder->hosts, answer->frame)) {
        shown.calls += shown.count - 1;
        shown.count = 1;
    }
    if (answer->is_named &&
        (symbol->count > 1 || symbol->calls->file || answer->is_provisional || symbol->module))
        return add_named_place(&builder->profile, object, symbol);
    uint64_t start = symbol->start, end = start + symbol->size;
    if (!answer->is_named &&
        (!answer->binary || !unwind_tables_find_function(frame_tables_of(answer->binary),
                                                         answer->address, &start, &end)))
        return 0;

    const uint64_t function[] = {start, end, object, answer->is_named};
    uint64_t key = hash_bytes(function, sizeof function);
    uint32_t place = map_get(&builder->plain_places, key);
    if (!place) {
        place = answer->is_named
                    ? add_named_place(&builder->profile, object, symbol)
                    : profile_add_nameless_place(&builder->profile, object, start, end - start);
        map_put(&builder->plain_places, key, place);
    }
    return place;
}

void profile_builder_take_answer(const struct symbol_request *answer)
{
    struct profile_builder *builder = answer->asker;
    builder->unanswered--;
    if (answer->is_provisional)
        vector_push(&builder->provisional,
                    (struct symbol_request){binary_retain(answer->binary), answer->address,
                                            .frame = answer->frame});
    if (answer->is_hidden)
        profile_warn(&builder->profile,
                     "Kernel frames have no names, because the kernel hides its addresses from "
                     "this user. Run with CAP_SYSLOG, with kernel.kptr_restrict below 2.");
    uint32_t object = builder->profile.frames.items[answer->frame].object;
    if (answer->is_named && answer->symbol.module)
        object = add_kernel_object(builder, answer->symbol.module);
    uint32_t place = add_answered_place(builder, object, answer);
    if (place)
        journal_name_frame(builder->output.journal, answer->frame, 0, place, 0);
}

bool profile_builder_awaits_names(const struct profile_builder *builder)
{
    return builder->unanswered;
}

void profile_builder_improve_names(struct profile_builder *builder)
{
    for (size_t i = builder->provisional.count; i--;) {
        struct symbol_request *request = &builder->provisional.items[i];
        if (request->binary->search_state != SEARCH_DONE)
            continue;
        ask(builder, request->binary, request->address, request->frame);
        binary_release(request->binary);
        *request = builder->provisional.items[--builder->provisional.count];
    }
}

static void advance(struct profile_builder *builder, uint64_t time)
{
    map_for_each (entry, &builder->jit_frames)
        jit_frames_revise(entry->pointer, time);
    builder->profile.info.duration = time - MIN(builder->output.start_time, time);
}

void profile_builder_close(struct profile_builder *builder, uint64_t time)
{
    advance(builder, time);
    forget_jit_frames(builder);
}

bool profile_builder_flush(struct profile_builder *builder, uint64_t time)
{
    advance(builder, time);
    bool is_written = journal_flush(builder->output.journal);
    builder->profile.samples.count = 0;
    return is_written;
}

bool profile_builder_finish(struct profile_builder *builder, struct interval *interval)
{
    if (!journal_finish(builder->output.journal))
        return false;
    if (journal_restore(builder->output.journal))
        interval_adopt(interval, &builder->profile);
    return true;
}
