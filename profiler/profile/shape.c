#include "profile/shape.h"

bool shape_is_script(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->kind != PROFILE_FRAME_CODE)
        return frame->kind == PROFILE_FRAME_SCRIPT;
    const struct profile_object *object = &profile->objects.items[frame->object];
    const struct profile_function *function =
        &profile->functions.items[profile->places.items[frame->place].function];
    return object->kind == PROFILE_JIT && !function->is_unnamed && function->name != object->path;
}

bool *shape_find_script_stacks(const struct profile *profile)
{
    bool has_runtime = false, has_script = false;
    vector_for_each (frame, &profile->frames) {
        has_runtime |= frame->kind == PROFILE_FRAME_RUNTIME;
        has_script |= shape_is_script(profile, frame);
    }
    if (!has_runtime || !has_script)
        return NULL;
    bool *marks = must_allocate(profile->stacks.count, sizeof *marks);
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        marks[id] =
            marks[stack->caller] || shape_is_script(profile, &profile->frames.items[stack->frame]);
    }
    return marks;
}

// Maps the first `count` stacks, with runtime frames hidden in all of them or in none.
static uint32_t *map_stacks(struct profile *profile, size_t count, const struct shape *shape)
{
    uint32_t *shown = must_allocate(count, sizeof *shown);
    bool hides_nothing = !shape->no_inlined && !shape->no_kernel && !shape->no_runtime;
    for (uint32_t id = 1; id < count; id++) {
        if (hides_nothing) {
            shown[id] = id;
            continue;
        }
        struct profile_stack stack = profile->stacks.items[id];
        struct profile_frame frame = profile->frames.items[stack.frame];
        shown[id] = shown[stack.caller];
        if ((shape->no_kernel && profile->objects.items[frame.object].kind == PROFILE_KERNEL) ||
            (shape->no_runtime && frame.kind == PROFILE_FRAME_RUNTIME))
            continue;
        uint32_t innermost = frame.place;
        while (shape->no_inlined && profile->places.items[frame.place].caller)
            frame.place = profile->places.items[frame.place].caller;
        if (frame.place != innermost)
            shown[id] = profile_add_stack(profile, shown[id], profile_add_frame(profile, frame));
        else if (shown[id] != stack.caller)
            shown[id] = profile_add_stack(profile, shown[id], stack.frame);
        else
            shown[id] = id;
    }
    return shown;
}

uint32_t *shape_map_stacks(struct profile *profile, const struct shape *shape)
{
    size_t count = profile->stacks.count;
    AUTO_FREE bool *has_script = shape->no_runtime ? shape_find_script_stacks(profile) : NULL;
    struct shape with_runtime = *shape;
    with_runtime.no_runtime = false;
    uint32_t *shown = map_stacks(profile, count, &with_runtime);
    if (has_script) {
        AUTO_FREE uint32_t *without_runtime = map_stacks(profile, count, shape);
        for (uint32_t id = 1; id < count; id++)
            if (has_script[id])
                shown[id] = without_runtime[id];
    }
    return shown;
}

uint64_t shape_apply(struct profile *profile, uint32_t first_thread, const struct shape *shape)
{
    AUTO_FREE uint32_t *shown = shape_map_stacks(profile, shape);
    uint64_t changed = 0;
    vector_for_each (sample, &profile->samples) {
        if (sample->thread >= first_thread && sample->stack != shown[sample->stack]) {
            sample->stack = shown[sample->stack];
            changed += sample->weight;
        }
    }
    if (changed)
        profile_coarsen(profile, profile->time_step); // merges the samples that are now equal
    return changed;
}
