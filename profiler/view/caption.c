#include "view/caption.h"

#include "base/text.h"

static void add_fact(struct caption *caption, const char *value, const char *label, bool is_poor)
{
    struct caption_fact fact = {must_duplicate(value), must_duplicate(label), is_poor};
    vector_push(&caption->facts, fact);
}

static void add_share(struct caption *caption, uint64_t part, uint64_t whole, const char *label,
                      double least_good)
{
    if (whole)
        add_fact(caption, text_percent(part, whole).text, label, part < least_good * whole);
}

const char *caption_unit(const struct profile *profile, uint64_t weight)
{
    const char *unit = profile_unit(profile);
    return weight == 1 && !strcmp(unit, "samples") ? "sample" : unit;
}

static void describe_run(struct caption *caption, const struct profile *profile)
{
    const struct quality *quality = &caption->quality;
    const struct profile_info *info = &profile->info;
    if (!info->period && quality->samples != quality->weight)
        add_fact(caption, text_count(quality->samples).text,
                 quality->samples == 1 ? "sample" : "samples", false);
    add_fact(caption, text_count(quality->weight).text, caption_unit(profile, quality->weight),
             false);
    if (info->duration)
        add_fact(caption, text_duration(info->duration).text, "", false);
    if (info->frequency) {
        AUTO_FREE char *rate = must_format("%s Hz", text_count(info->frequency).text);
        add_fact(caption, rate, info->period ? profile_string(profile, info->event) : "", false);
    }
    if (info->is_wall_clock)
        add_fact(caption, "wall-clock", "profile", false);
    uint64_t running = quality->weight - quality->waiting_weight;
    if (info->period && running)
        add_fact(caption, text_duration(running * info->period).text, "of CPU time", false);
    if (quality->waiting_weight)
        add_share(caption, quality->waiting_weight, quality->weight, "off CPU", 0);
    vector_for_each (label, &profile->labels)
        vector_push(&caption->details, must_format("%s=%s", profile_string(profile, label->key),
                                                   profile_string(profile, label->value)));
}

static void describe_quality(struct caption *caption, const struct profile *profile)
{
    const struct quality *quality = &caption->quality;
    // Imported text does not say whether an unmarked stack is whole, or whether any were lost.
    bool is_recorded = profile->info.unwind_mode;
    if (is_recorded)
        add_share(caption, quality->ends[PROFILE_END_ROOT], quality->user_stacks,
                  "of stacks complete", 0.95);
    add_share(caption, quality->named_frames, quality->frames, "of frames named", 0.8);
    if (quality->lost || (is_recorded && quality->samples))
        add_fact(caption, quality->lost ? text_count(quality->lost).text : "no",
                 quality->lost == 1 ? "sample lost" : "samples lost", quality->lost);

    for (enum profile_end end = PROFILE_END_ROOT + 1; end < PROFILE_END_COUNT; end++) {
        uint64_t count = quality->ends[end];
        if (count)
            vector_push(&caption->details,
                        must_format("%s of the stacks (%s) %s", text_count(count).text,
                                    text_percent(count, quality->stacks).text,
                                    quality_describe_end(end)));
    }
}

void caption_init(struct caption *caption, const struct profile *profile, const char *title)
{
    if (!title)
        title = profile->info.command ? profile_string(profile, profile->info.command) : "Profile";
    struct buffer clean = {0};
    text_clean(&clean, title, strlen(title));
    *caption = (struct caption){.title = buffer_text(&clean)};

    quality_init(&caption->quality, profile);
    describe_run(caption, profile);
    caption->run_facts = caption->facts.count;
    caption->run_details = caption->details.count;
    describe_quality(caption, profile);
}

void caption_deinit(struct caption *caption)
{
    free(caption->title);
    vector_for_each (fact, &caption->facts) {
        free(fact->value);
        free(fact->label);
    }
    vector_for_each (detail, &caption->details)
        free(*detail);
    vector_deinit(&caption->facts);
    vector_deinit(&caption->details);
    quality_deinit(&caption->quality);
}

static char *append_facts(struct buffer *line, const struct caption *caption, size_t first)
{
    for (size_t i = first; i < caption->facts.count; i++) {
        const struct caption_fact *fact = &caption->facts.items[i];
        buffer_append_format(line, "%s%s%s%s", i == first ? "" : ", ", fact->value,
                             *fact->label ? " " : "", fact->label);
    }
    return buffer_text(line);
}

char *caption_line(const struct caption *caption, const char *role)
{
    struct buffer line = {0};
    if (role)
        buffer_append_format(&line, "%s (%s): ", role, caption->title);
    return append_facts(&line, caption, 0);
}

char *caption_quality_line(const struct caption *caption)
{
    return append_facts(&(struct buffer){0}, caption, caption->run_facts);
}
