#include "view/terminal/summary.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/caption.h"
#include "view/terminal/ranking_table.h"

#define SHORTEST_TO_HINT (250 * MILLISECOND)

enum {
    HOTTEST_FUNCTIONS = 5,
    INDENT = 2,
};

static void write_size(const struct profile *profile, const struct quality *quality,
                       const char *prefix, const struct terminal *terminal)
{
    const struct profile_info *info = &profile->info;
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_append_format(&line, "%s%s sample%s", prefix,
                         quality->samples ? text_count(quality->samples).text : "no",
                         quality->samples == 1 ? "" : "s");
    if (info->duration)
        buffer_append_format(&line, " in %s", text_duration(profile_recorded_time(info)).text);
    if (info->paused_time)
        buffer_append_format(&line, " of %s", text_duration(info->duration).text);
    if (info->period && info->frequency)
        buffer_append_format(&line, " at %s Hz", text_count(info->frequency).text);
    if (info->is_wall_clock)
        buffer_append_text(&line, " (wall-clock)");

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

static void write_figures(const struct caption *caption, int indent,
                          const struct terminal *terminal)
{
    AUTO_FREE char *line = caption_quality_line(caption);
    if (*line)
        terminal_write_wrapped(terminal, line, indent);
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

static void write_remarks(const struct quality *quality, int indent,
                          const struct terminal *terminal)
{
    summary_write_remarks(quality->remarks.items, quality->remarks.count, quality->grave_remarks,
                          indent, terminal);
}

// The count of the clock includes time in the kernel that could not be sampled.
static void write_waiting_hint(const struct profile *profile, const struct terminal *terminal)
{
    const struct profile_info *info = &profile->info;
    uint64_t recorded = profile_recorded_time(info);
    if (info->is_wall_clock || !info->period || !info->ran_to_end || info->paused_time ||
        recorded < SHORTEST_TO_HINT || !info->event_total || info->event_total > recorded / 2)
        return;
    AUTO_FREE char *hint = must_format(
        "The command was on a CPU for only %s of the time. --wall shows where it waits.",
        text_percent(info->event_total, recorded).text);
    summary_write_remarks(&hint, 1, 0, INDENT, terminal);
}

void summary_write(struct profile *profile, FILE *stream)
{
    struct terminal terminal = terminal_of(stream);
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, profile, NULL);
    write_size(profile, &caption.quality, "flamewalk: ", &terminal);

    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, profile, profile->samples.items, profile->samples.count,
                 &(struct ranking_request){.no_runtime = true, .names_waits = true});
    size_t hot = MIN(HOTTEST_FUNCTIONS, ranking_count_hot(&ranking));
    if (hot)
        ranking_write(&ranking, hot, &terminal);

    write_figures(&caption, INDENT, &terminal);
    write_remarks(&caption.quality, INDENT, &terminal);
    write_waiting_hint(profile, &terminal);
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
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, profile, NULL);
    write_origin(profile, terminal);
    write_size(profile, &caption.quality, "", terminal);
    write_figures(&caption, 0, terminal);
    for (size_t i = caption.run_details; i < caption.details.count; i++)
        terminal_write_wrapped(terminal, caption.details.items[i], INDENT);
    write_remarks(&caption.quality, 0, terminal);
}
