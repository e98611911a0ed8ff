#include "profile/quality.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/shape.h"

#define FEWEST_TO_REMARK 10 // samples

// A runtime's own frames are hidden in the stacks of its scripts, so there they need no names.
static void count_frames(struct quality *quality, const struct profile *profile,
                         const bool *has_script)
{
    // A stack's caller comes before it, so one backward pass hands every count up to the root.
    AUTO_FREE struct {
        uint64_t all, of_scripts;
    } *passing = must_allocate(profile->stacks.count, sizeof *passing);
    vector_for_each (sample, &profile->samples) {
        passing[sample->stack].all += sample->count;
        if (has_script && has_script[sample->stack])
            passing[sample->stack].of_scripts += sample->count;
    }
    for (size_t id = profile->stacks.count - 1; id; id--) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        const struct profile_frame *frame = &profile->frames.items[stack->frame];
        passing[stack->caller].all += passing[id].all;
        passing[stack->caller].of_scripts += passing[id].of_scripts;
        uint64_t shown =
            passing[id].all - (frame->kind == PROFILE_FRAME_RUNTIME ? passing[id].of_scripts : 0);
        quality->frames += shown;
        if (!profile->functions.items[profile->places.items[frame->place].function].is_unnamed)
            quality->named_frames += shown;
    }
}

static void remark_on_damage(struct quality *quality, const struct profile_info *info)
{
    if (info->cut_recordings)
        vector_push(&quality->remarks,
                    must_format("The recording was cut off before it was finished. This is what it "
                                "holds, which covers %s.",
                                text_duration(info->duration).text));
    if (info->growing_recordings)
        vector_push(&quality->remarks,
                    must_format("The run was still being recorded when it was read. This is what "
                                "there was, which covers %s.",
                                text_duration(info->duration).text));
    if (info->damaged_blocks)
        vector_push(&quality->remarks,
                    must_format("The recording is damaged: %s of its blocks could not be read, so "
                                "samples, callers or names are missing.",
                                text_count(info->damaged_blocks).text));
    if (info->paused_time && !profile_recorded_time(info))
        vector_push(&quality->remarks,
                    must_duplicate("Recording was paused throughout, by --delay or --control."));
    if (info->rejected_jit_lines)
        vector_push(&quality->remarks,
                    must_format("Lines or records of JIT name files that had to be rejected: %s.",
                                text_count(info->rejected_jit_lines).text));
}

// Time for a clock, and otherwise a count.
static struct quantity amount_text(const struct profile_info *info, uint64_t amount)
{
    return info->period ? text_duration(amount) : text_count(amount);
}

// Subtracts one cause from `*left`. Returns whether it was large enough to be mentioned.
static bool explain(struct buffer *text, const struct profile_info *info, uint64_t *left,
                    uint64_t amount, const char *before, const char *after)
{
    amount = MIN(amount, *left);
    *left -= amount;
    bool matters = amount >= (info->event_total - info->sampled_total) / 20;
    if (matters)
        buffer_append_format(text, " %s%s %s;", before, amount_text(info, amount).text, after);
    return matters;
}

static void remark_on_unsampled(struct quality *quality, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    if (info->lost_samples)
        vector_push(&quality->remarks,
                    must_format("The kernel lost %s samples to full buffers. A lower -F, a smaller "
                                "--stack-size or a higher ulimit -l would help.",
                                text_count(info->lost_samples).text));
    if (info->dropped_samples)
        vector_push(
            &quality->remarks,
            must_format("flamewalk fell behind and dropped %s samples. A lower -F would help.",
                        text_count(info->dropped_samples).text));

    // Each thread leaves up to a period unsampled on each CPU, which is too little to mention.
    uint64_t missing = info->event_total - MIN(info->sampled_total, info->event_total);
    if (missing < info->event_total / 50 || missing < MAX(8 * info->period, 1000))
        return;
    struct buffer text = {0};
    buffer_append_format(
        &text,
        "%s of the %s (%s of %s) went unsampled:", text_percent(missing, info->event_total).text,
        info->period ? "CPU time" : profile_unit(profile), amount_text(info, missing).text,
        amount_text(info, info->event_total).text);
    uint64_t left = missing;
    explain(&text, info, &left, quality->lost * info->period, "", "in lost samples");
    explain(&text, info, &left, info->throttled_time, "",
            "while the kernel throttled sampling (a lower -F would help)");
    explain(&text, info, &left, info->multiplexed_total, "an estimated ",
            "while other events had the hardware counter");
    const char *otherwise =
        info->excludes_kernel ? "in the kernel, which this user may not sample (root, "
                                "CAP_PERFMON or kernel.perf_event_paranoid=1 would help)"
        : info->period        ? "in runs too short to interrupt, or with interrupts held off"
                              : "after each thread's last sample";
    bool is_bound =
        explain(&text, info, &left, info->short_thread_time, "up to ",
                "in threads that ended before their next sample (a higher -F would help)");
    if (!explain(&text, info, &left, left, is_bound ? "at least " : "", otherwise) && is_bound &&
        info->excludes_kernel)
        buffer_append_format(&text, " the rest %s;", otherwise);
    text.bytes[text.size - 1] = '.';
    vector_push(&quality->remarks, buffer_text(&text));
}

// A binary is mentioned if a tenth of the running time is in its functions that have no name.
static void remark_on_stripped(struct quality *quality, const struct profile *profile,
                               const bool *has_script)
{
    AUTO_FREE uint64_t *unnamed = must_allocate(profile->objects.count, sizeof *unnamed);
    vector_for_each (sample, &profile->samples) {
        const struct profile_frame *leaf =
            &profile->frames.items[profile->stacks.items[sample->stack].frame];
        bool is_hidden =
            leaf->kind == PROFILE_FRAME_RUNTIME && has_script && has_script[sample->stack];
        if (sample->state == PROFILE_RUNNING && !is_hidden &&
            profile->functions.items[profile->places.items[leaf->place].function].is_unnamed)
            unnamed[leaf->object] += sample->weight;
    }
    uint64_t running = quality->weight - quality->waiting_weight;
    for (size_t id = 1; id < profile->objects.count; id++) {
        const struct profile_object *object = &profile->objects.items[id];
        const char *path = profile_string(profile, object->path);
        if (object->kind == PROFILE_NATIVE && object->build_id && path[0] == '/' &&
            unnamed[id] > MAX(running / 10, FEWEST_TO_REMARK))
            vector_push(
                &quality->remarks,
                must_format("%s is stripped, and its unnamed functions took %s. Install "
                            "its debug package, or record with --debuginfod or --debug-dir.",
                            text_base_name(path), text_percent(unnamed[id], running).text));
    }
}

static void add_notes(struct quality *quality, const struct profile *profile, bool are_warnings)
{
    vector_for_each (note, &profile->notes)
        if (note->is_warning == are_warnings)
            vector_push(&quality->remarks, must_duplicate(profile_string(profile, note->text)));
}

void quality_init(struct quality *quality, const struct profile *profile)
{
    *quality = (struct quality){.lost = profile->info.lost_samples + profile->info.dropped_samples};
    vector_for_each (sample, &profile->samples) {
        quality->samples += sample->count;
        quality->weight += sample->weight;
        quality->ends[sample->end] += profile->info.period ? sample->weight : sample->count;
        if (sample->state != PROFILE_RUNNING)
            quality->waiting_weight += sample->weight;
    }
    quality->stacks = profile->info.period ? quality->weight : quality->samples;
    quality->user_stacks = quality->stacks - quality->ends[PROFILE_END_NO_USER_STACK];
    AUTO_FREE bool *has_script = shape_find_script_stacks(profile);
    count_frames(quality, profile, has_script);
    remark_on_damage(quality, &profile->info);
    remark_on_unsampled(quality, profile);
    if (profile->info.frequency && !profile->info.sampled_total && !quality->samples &&
        !quality->remarks.count)
        vector_push(&quality->remarks,
                    must_duplicate("The target did too little to be sampled. Give it more work, "
                                   "raise -F, or use --wall to see where it waits."));
    add_notes(quality, profile, true);
    quality->grave_remarks = quality->remarks.count;
    remark_on_stripped(quality, profile, has_script);
    add_notes(quality, profile, false);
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
        [PROFILE_END_NOT_CAPTURED] = "were waits whose stack was not captured",
        [PROFILE_END_NO_SCRIPT] = "lack their script's frames",
    };
    return descriptions[end];
}
