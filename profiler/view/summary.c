#include "view/summary.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/quality.h"
#include "view/ranking.h"

enum {
    HOTTEST_FUNCTIONS = 5,
    INDENT = 2,
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void write_size(const struct profile *profile, const struct quality *quality,
                       const char *prefix, const struct terminal *terminal)
{
    const struct profile_info *info = &profile->info;
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_append_format(&line, "%s%s sample%s", prefix,
                         quality->samples ? text_count(quality->samples).text : "no",
                         plural(quality->samples));
    if (info->duration)
        buffer_append_format(&line, " in %s", text_duration(info->duration).text);
    if (info->period && info->frequency)
        buffer_append_format(&line, " at %s Hz", text_count(info->frequency).text);

    uint64_t running = quality->weight - quality->waiting_weight;
    if (info->period && quality->weight)
        buffer_append_format(&line, ": %s of CPU time", text_duration(running * info->period).text);
    else if (info->event && quality->weight)
        buffer_append_format(&line, ": %s %s", text_count(quality->weight).text,
                             profile_string(profile, info->event));
    if (info->period && quality->waiting_weight)
        buffer_append_format(&line, " and %s of waiting",
                             text_duration(quality->waiting_weight * info->period).text);
    terminal_write_wrapped(terminal, buffer_text(&line), 0);
}

static void write_figures(const struct profile *profile, const struct quality *quality, int indent,
                          const struct terminal *terminal)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    // Text does not say whether a stack reached its root, nor what was lost.
    bool was_walked = profile->info.unwind_mode;
    if (was_walked && quality->user_stacks)
        buffer_append_format(
            &line, ", %s of stacks complete",
            text_percent(quality->ends[PROFILE_END_ROOT], quality->user_stacks).text);
    if (quality->frames)
        buffer_append_format(&line, ", %s of frames named",
                             text_percent(quality->named_frames, quality->frames).text);
    if (quality->lost || (was_walked && quality->samples))
        buffer_append_format(&line, ", %s sample%s lost",
                             quality->lost ? text_count(quality->lost).text : "no",
                             plural(quality->lost));
    if (line.size)
        terminal_write_wrapped(terminal, buffer_text(&line) + strlen(", "), indent);
}

static void write_reasons(const struct quality *quality, const struct terminal *terminal)
{
    for (enum profile_end end = PROFILE_END_ROOT + 1; end < PROFILE_END_COUNT; end++) {
        uint64_t count = quality->ends[end];
        if (!count)
            continue;
        AUTO_FREE char *line =
            must_format("%s of the stacks (%s) %s", text_count(count).text,
                        text_percent(count, quality->samples).text, quality_describe_end(end));
        terminal_write_wrapped(terminal, line, INDENT);
    }
}

void summary_write_remarks(char *const *remarks, size_t count, size_t grave, int indent,
                           const struct terminal *terminal)
{
    for (size_t i = 0; i < count; i++) {
        fputs(terminal_style(terminal, i < grave ? TERMINAL_YELLOW : TERMINAL_DIM),
              terminal->stream);
        terminal_write_wrapped(terminal, remarks[i], indent);
        fputs(terminal_style(terminal, TERMINAL_PLAIN), terminal->stream);
    }
}

void summary_write(struct profile *profile, FILE *stream)
{
    struct terminal terminal = terminal_of(stream);
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile);
    write_size(profile, &quality, "flamewalk: ", &terminal);

    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, profile, profile->samples.items, profile->samples.count,
                 &(struct ranking_request){0});
    size_t hot = MIN(HOTTEST_FUNCTIONS, ranking_count_hot(&ranking));
    if (hot)
        ranking_write(&ranking, hot, &terminal);

    write_figures(profile, &quality, INDENT, &terminal);
    summary_write_remarks(quality.remarks.items, quality.remarks.count, quality.grave_remarks,
                          INDENT, &terminal);
}

static void write_origin(const struct profile *profile, const struct terminal *terminal)
{
    if (profile->info.command) {
        fputs(terminal_style(terminal, TERMINAL_BOLD), terminal->stream);
        terminal_write_fitted(terminal, profile_string(profile, profile->info.command),
                              terminal->width);
        fprintf(terminal->stream, "%s\n", terminal_style(terminal, TERMINAL_PLAIN));
    }
    CLEANUP(buffer_deinit) struct buffer line = {0};
    vector_for_each (label, &profile->labels)
        buffer_append_format(&line, " %s=%s", profile_string(profile, label->key),
                             profile_string(profile, label->value));
    if (line.size)
        terminal_write_wrapped(terminal, buffer_text(&line) + 1, 0);
}

void summary_write_header(const struct profile *profile, const struct terminal *terminal)
{
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile);
    write_origin(profile, terminal);
    write_size(profile, &quality, "", terminal);
    write_figures(profile, &quality, 0, terminal);
    write_reasons(&quality, terminal);
    summary_write_remarks(quality.remarks.items, quality.remarks.count, quality.grave_remarks, 0,
                          terminal);
}
