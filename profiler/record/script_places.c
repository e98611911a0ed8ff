#include "record/script_places.h"

#include "base/hash.h"

#define MAX_KEPT_CODE (1 << 20)

void script_places_deinit(struct script_places *places)
{
    map_deinit(&places->functions);
    map_deinit(&places->codes);
    map_deinit(&places->frames);
}

static uint64_t key_of(const struct script_frame *frame, const struct process *process)
{
    return frame->code_size ? hash_number(frame->key ^ frame->code_start) ^
                                  map_key_pair(process->serial, frame->code_size)
                            : frame->key;
}

static uint32_t add_place(struct script_places *places, const struct process *process,
                          const struct call_stack *stack, const struct script_frame *frame,
                          uint32_t caller)
{
    struct profile *profile = places->profile;
    uint64_t key = key_of(frame, process), known = map_get(&places->functions, key);
    if (!known) {
        // Machine code is known by its address, and so only within its process.
        struct profile_object object = {profile_add_string(profile, frame->runtime),
                                        .kind = PROFILE_JIT,
                                        .serial = frame->code_size ? process->serial : 0};
        struct profile_function function = {
            frame->code_start, frame->code_size,
            .name = profile_add_string(profile, stack->script_text + frame->name),
            .is_unnamed = frame->is_unnamed};
        function.object = profile_add_object(profile, object);
        uint32_t file = profile_add_string(profile, stack->script_text + frame->file);
        known = map_key_pair(profile_add_function(profile, function), file);
        map_put(&places->functions, key, known);
    }
    return profile_add_place(profile,
                             (struct profile_place){known >> 32, known, frame->line, caller});
}

static uint32_t add_code(struct script_places *places, struct process *process,
                         const struct script_frame *frame, uint32_t object)
{
    uint64_t key = key_of(frame, process), known = map_get(&places->codes, key);
    if (known)
        return known - 1;
    AUTO_FREE uint8_t *bytes = must_allocate(frame->code_size, 1);
    if (target_memory_read(&process->memory, frame->code_start, bytes, frame->code_size) ==
        frame->code_size)
        known = profile_add_code(
            places->profile,
            (struct profile_code){frame->code_start,
                                  profile_add_bytes(places->profile, bytes, frame->code_size),
                                  object});
    map_put(&places->codes, key, known + 1);
    return known;
}

// Of the calls from `inner` out to `outer`, at `address` in their machine code.
static uint32_t add_frame(struct script_places *places, struct process *process,
                          const struct call_stack *stack, const struct script_frame *inner,
                          const struct script_frame *outer, uint64_t address)
{
    struct profile *profile = places->profile;
    struct profile_frame frame = {
        .address = address,
        .kind = outer->is_stub ? PROFILE_FRAME_RUNTIME : PROFILE_FRAME_SCRIPT,
        .tier = profile_add_string(profile, outer->tier),
        .place = add_place(places, process, stack, outer, 0),
    };
    frame.object = profile->functions.items[profile->places.items[frame.place].function].object;
    for (const struct script_frame *call = outer; call > inner;)
        frame.place = add_place(places, process, stack, --call, frame.place);
    if (address && places->keeps_code && outer->code_size <= MAX_KEPT_CODE)
        frame.code = add_code(places, process, outer, frame.object);
    return profile_add_frame(profile, frame);
}

uint32_t script_places_add_frame(struct script_places *places, struct process *process,
                                 const struct call_stack *stack, size_t *left)
{
    const struct script_frame *outer = &stack->script_frames[--*left];
    uint64_t address = outer->code_size && outer->host < stack->user_depth
                           ? unwind_frame_address(&stack->user_frames[outer->host])
                           : 0;
    uint64_t key = hash_number(key_of(outer, process) ^ address) ^ (uintptr_t)outer->tier;
    key = hash_number(key) ^ map_key_pair(outer->line, outer->is_stub);
    for (; *left && stack->script_frames[*left - 1].is_inlined; --*left)
        key = hash_number(hash_number(key) ^ stack->script_frames[*left - 1].key) ^
              stack->script_frames[*left - 1].line;
    uint32_t id = map_get(&places->frames, key);
    if (!id) {
        id = add_frame(places, process, stack, &stack->script_frames[*left], outer, address);
        map_put(&places->frames, key, id);
    }
    return id;
}
