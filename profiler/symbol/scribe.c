#include "symbol/scribe.h"

#include <sys/param.h>

#include "base/clock.h"
#include "symbol/jit_frames.h"

// A flush waits this long for names, so that they are written with their samples.
#define FLUSH_PATIENCE (20 * MILLISECOND)

// The outer frames of a recent stack, up to the first in generated code. A thread's next stack
// mostly begins with the same ones, and comparing is far cheaper than looking up.
struct trail {
    uint64_t space;                  // a process's serial, and the revision of its address space
    VECTOR(struct trail_step) steps; // root first
};

struct trail_step {
    uint64_t address;
    uint32_t stack;
};

struct scribe {
    struct profile profile;
    struct jit_frames_output output;
    struct namer *namer;
    uint64_t next_exchange;

    uint32_t kernel;         // its object
    uint32_t last_nameless;  // a place
    struct map objects;      // by image; see add_object
    struct map threads;      // the profile's, by serial
    struct map jit_frames;   // by process serial
    struct trail trails[64]; // by thread serial, wrapping around
};

struct scribe *scribe_create(FILE *stream, struct namer *namer, uint64_t start_time,
                             bool keeps_code)
{
    struct scribe *scribe = must_allocate(1, sizeof *scribe);
    struct profile *profile = &scribe->profile;
    profile_init(profile);
    scribe->namer = namer;
    scribe->output = (struct jit_frames_output){
        .profile = profile,
        .journal = journal_create(profile, stream),
        .start_time = start_time,
        .keeps_code = keeps_code,
    };
    return scribe;
}

void scribe_destroy(struct scribe *scribe)
{
    if (!scribe)
        return;
    map_for_each (entry, &scribe->jit_frames)
        jit_frames_destroy(entry->pointer);
    map_deinit(&scribe->jit_frames);
    array_for_each (trail, scribe->trails)
        vector_deinit(&trail->steps);
    map_deinit(&scribe->threads);
    map_deinit(&scribe->objects);
    journal_destroy(scribe->output.journal);
    profile_deinit(&scribe->profile);
    free(scribe);
}

struct profile *scribe_profile(struct scribe *scribe)
{
    return &scribe->profile;
}

// A binary is one object for all processes. Generated code is one for each.
static uint32_t add_object(struct scribe *scribe, const struct process *process,
                           const struct image *image)
{
    bool is_generated = image->kind == IMAGE_GENERATED;
    uint64_t key = map_key_pair(is_generated ? process->serial : 0, image->serial);
    uint32_t id = map_get(&scribe->objects, key);
    if (id)
        return id;

    AUTO_FREE char *build_id = image->object ? object_build_id_text(image->object) : NULL;
    struct profile_object object = {
        .path = profile_add_string(&scribe->profile, image->name),
        .build_id = profile_add_string(&scribe->profile, build_id),
        .kind = is_generated ? PROFILE_JIT : PROFILE_NATIVE,
    };
    if (image->kind == IMAGE_MISSING && image->failure)
        profile_warn(&scribe->profile, "%s could not be opened (%s), so its frames have no names.",
                     image->name, strerror(image->failure));
    if (!object.build_id)
        object.serial = is_generated ? process->serial : image->serial;
    id = profile_add_object(&scribe->profile, object);
    map_put(&scribe->objects, key, id);
    return id;
}

static uint32_t add_kernel_object(struct scribe *scribe, const char *name)
{
    struct profile_object object = {.path = profile_add_string(&scribe->profile, name),
                                    .kind = PROFILE_KERNEL};
    return profile_add_object(&scribe->profile, object);
}

// `binary` is null for the kernel.
static uint32_t add_frame_to_name(struct scribe *scribe, struct profile_frame frame,
                                  struct object *binary)
{
    size_t known = scribe->profile.frames.count;
    uint32_t id = profile_add_frame(&scribe->profile, frame);
    if (id == known)
        namer_ask(scribe->namer, binary, frame.address, id);
    return id;
}

static struct jit_frames *jit_frames_of(struct scribe *scribe, struct process *process)
{
    struct jit_frames *frames = map_get_pointer(&scribe->jit_frames, process->serial);
    if (!frames) {
        frames = jit_frames_create(process, &scribe->output);
        map_put_pointer(&scribe->jit_frames, process->serial, frames);
    }
    return frames;
}

static bool holds(const struct region *region, uint64_t address)
{
    return region && address >= region->start && address < region->end;
}

// Cuts the thread's trail back to what this stack shares with it.
static struct trail *follow_trail(struct scribe *scribe, const struct thread *thread,
                                  const struct scribe_stack *stack)
{
    struct trail *trail = &scribe->trails[thread->serial % ARRAY_LENGTH(scribe->trails)];
    uint64_t space = map_key_pair(thread->process->serial, thread->process->space.revision);
    size_t most = trail->space == space ? MIN(trail->steps.count, stack->user_depth) : 0,
           shared = 0;
    while (shared < most &&
           trail->steps.items[shared].address ==
               unwind_frame_address(&stack->user_frames[stack->user_depth - 1 - shared]))
        shared++;
    trail->space = space;
    trail->steps.count = shared;
    return trail;
}

static uint32_t add_user_frames(struct scribe *scribe, const struct thread *thread,
                                const struct scribe_stack *stack)
{
    struct profile *profile = &scribe->profile;
    struct process *process = thread->process;
    struct trail *trail = follow_trail(scribe, thread, stack);
    const struct region *region = NULL;
    uint32_t id = trail->steps.count ? vector_last(&trail->steps).stack : 0, object = 0;
    size_t generated = 0, named = 0;
    for (size_t i = stack->user_depth - trail->steps.count; i--;) {
        uint64_t address = unwind_frame_address(&stack->user_frames[i]);
        if (!holds(region, address)) {
            region = space_find(&process->space, address);
            object = region ? add_object(scribe, process, region->image) : 0;
        }

        struct profile_frame frame = {.address = address, .object = object};
        bool is_generated = region && region->image->kind == IMAGE_GENERATED;
        if (region && !is_generated)
            frame.address -= region->bias;
        uint32_t frame_id = region && region->image->object
                                ? add_frame_to_name(scribe, frame, region->image->object)
                                : profile_add_frame(profile, frame);
        if (is_generated) {
            bool wants_code = !region->is_stack && !holds(region, stack->stack_pointer);
            generated++;
            named +=
                jit_frames_note(jit_frames_of(scribe, process), frame_id, wants_code, stack->time);
        }
        id = profile_add_stack(profile, id, frame_id);
        if (!generated)
            vector_push(&trail->steps, (struct trail_step){address, id});
    }
    if (generated)
        jit_names_note_sample(process->jit, named == generated, stack->time);
    return id;
}

uint32_t scribe_add_stack(struct scribe *scribe, const struct thread *thread,
                          const struct scribe_stack *stack)
{
    uint32_t id = add_user_frames(scribe, thread, stack);
    if (stack->kernel_depth && !scribe->kernel)
        scribe->kernel = add_kernel_object(scribe, "[kernel]");
    for (size_t i = stack->kernel_depth; i--;) {
        // All but the first are return addresses.
        struct profile_frame frame = {stack->kernel_chain[i] - (i > 0), .object = scribe->kernel};
        id = profile_add_stack(&scribe->profile, id, add_frame_to_name(scribe, frame, NULL));
    }
    return id;
}

static struct profile_thread describe(struct scribe *scribe, const struct thread *thread)
{
    return (struct profile_thread){
        .pid = thread->process->pid,
        .tid = thread->tid,
        .process_name = profile_add_string(&scribe->profile, thread->process->name),
        .name = profile_add_string(&scribe->profile, thread->name),
    };
}

void scribe_add_sample(struct scribe *scribe, const struct thread *thread,
                       struct profile_sample sample)
{
    sample.thread = map_get(&scribe->threads, thread->serial);
    if (!sample.thread) {
        sample.thread = profile_add_thread(&scribe->profile, describe(scribe, thread));
        map_put(&scribe->threads, thread->serial, sample.thread);
    }
    sample.time -= MIN(scribe->output.start_time, sample.time);
    profile_add_sample(&scribe->profile, sample);
}

void scribe_rename_thread(struct scribe *scribe, const struct thread *thread)
{
    uint32_t id = map_get(&scribe->threads, thread->serial);
    if (!id)
        return;
    scribe->profile.threads.items[id] = describe(scribe, thread);
    journal_update_thread(scribe->output.journal, id);
}

void scribe_forget_thread(struct scribe *scribe, const struct thread *thread)
{
    map_remove(&scribe->threads, thread->serial);
}

void scribe_end_process(struct scribe *scribe, const struct process *process, uint64_t time)
{
    struct jit_frames *frames = map_get_pointer(&scribe->jit_frames, process->serial);
    if (!frames)
        return;
    jit_frames_revise(frames, time);
    jit_frames_destroy(frames);
    map_remove(&scribe->jit_frames, process->serial);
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

// Code without a name is known by its function's start, which is most often the last one's.
static uint32_t add_nameless_place(struct scribe *scribe, uint32_t object,
                                   const struct naming_job *job)
{
    struct profile *profile = &scribe->profile;
    const struct profile_function *last =
        &profile->functions.items[profile->places.items[scribe->last_nameless].function];
    if (last->object == object && job->address - last->start < last->size)
        return scribe->last_nameless;
    uint64_t start, end;
    if (!unwind_tables_find_function(object_tables(job->object), job->address, &start, &end))
        return 0;
    return scribe->last_nameless = profile_add_nameless_place(profile, object, start, end - start);
}

static void take_answer(void *context, const struct naming_job *job)
{
    struct scribe *scribe = context;
    uint32_t object = scribe->profile.frames.items[job->frame].object, place = 0;
    if (job->is_named && job->symbol.module)
        object = add_kernel_object(scribe, job->symbol.module);
    if (job->is_named)
        place = add_named_place(&scribe->profile, object, &job->symbol);
    else if (job->object)
        place = add_nameless_place(scribe, object, job);
    if (place)
        journal_name_frame(scribe->output.journal, job->frame, 0, place, 0);
}

// The namer works best in large batches, but a short run must not end with everything still to
// load.
void scribe_exchange_names(struct scribe *scribe, uint64_t time)
{
    if (time < scribe->next_exchange)
        return;
    scribe->next_exchange = time + (time - scribe->output.start_time) / 2;
    namer_exchange(scribe->namer, 0, take_answer, scribe);
}

void scribe_await_names(struct scribe *scribe)
{
    namer_exchange(scribe->namer, SECOND, take_answer, scribe);
}

static bool write_journal(struct scribe *scribe, uint64_t time, bool (*write)(struct journal *))
{
    map_for_each (entry, &scribe->jit_frames)
        jit_frames_revise(entry->pointer, time);
    scribe->profile.info.duration = time - MIN(scribe->output.start_time, time);
    bool is_written = write(scribe->output.journal);
    scribe->profile.samples.count = 0;
    return is_written;
}

bool scribe_flush(struct scribe *scribe, uint64_t time)
{
    namer_exchange(scribe->namer, FLUSH_PATIENCE, take_answer, scribe);
    return write_journal(scribe, time, journal_flush);
}

bool scribe_finish(struct scribe *scribe, uint64_t time)
{
    namer_exchange(scribe->namer, NAMER_FOR_EVER, take_answer, scribe);
    if (scribe->kernel && namer_is_kernel_hidden(scribe->namer))
        profile_warn(&scribe->profile,
                     "Kernel frames have no names, because the kernel hides its addresses from "
                     "this user. Run with CAP_SYSLOG, with kernel.kptr_restrict below 2.");
    return write_journal(scribe, time, journal_finish);
}
