#include "profile/quality.h"

#include "base/text.h"

static void count_frames(struct quality *quality, const struct profile *profile)
{
    // A stack's caller comes before it, so one backward pass hands every count up to the root.
    AUTO_FREE uint64_t *passing = must_allocate(profile->stacks.count, sizeof *passing);
    vector_for_each (sample, &profile->samples)
        passing[sample->stack] += sample->count;
    for (size_t id = profile->stacks.count - 1; id; id--) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        uint32_t place = profile->frames.items[stack->frame].place;
        passing[stack->caller] += passing[id];
        quality->frames += passing[id];
        if (!profile->functions.items[profile->places.items[place].function].is_unnamed)
            quality->named_frames += passing[id];
    }
}

void quality_init(struct quality *quality, const struct profile *profile)
{
    *quality = (struct quality){.lost = profile->info.lost_samples + profile->info.dropped_samples};
    vector_for_each (sample, &profile->samples) {
        quality->samples += sample->count;
        quality->weight += sample->weight;
        quality->ends[sample->end] += sample->count;
        if (sample->state != PROFILE_RUNNING)
            quality->waiting_weight += sample->weight;
    }
    quality->user_stacks = quality->samples - quality->ends[PROFILE_END_NO_USER_STACK] -
                           quality->ends[PROFILE_END_NOT_CAPTURED];
    count_frames(quality, profile);
    vector_for_each (note, &profile->notes)
        vector_push(&quality->remarks, must_duplicate(profile_string(profile, *note)));
}

void quality_deinit(struct quality *quality)
{
    vector_for_each (remark, &quality->remarks)
        free(*remark);
    vector_deinit(&quality->remarks);
}

const char *quality_describe_end(enum profile_end end)
{
    static const char *const descriptions[PROFILE_END_COUNT] = {
        [PROFILE_END_ROOT] = "reached their root",
        [PROFILE_END_NO_USER_STACK] = "lay wholly in the kernel",
        [PROFILE_END_UNKNOWN] = "were marked as truncated in the input",
        [PROFILE_END_STACK_COPY] = "ran past the copied stack",
        [PROFILE_END_NO_RULE] = "met code that gives no way to find its caller",
        [PROFILE_END_BAD_FRAME] = "met a broken frame",
        [PROFILE_END_TOO_DEEP] = "were too deep",
        [PROFILE_END_DAMAGED] = "lost callers to damage in the recording",
        [PROFILE_END_NOT_CAPTURED] = "were not captured when the thread blocked",
    };
    return descriptions[end];
}
