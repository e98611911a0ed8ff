#include "view/terminal/diff_table.h"

#include <sys/param.h>

#include "base/text.h"
#include "view/abbreviation.h"
#include "view/terminal/summary.h"

enum {
    NARROWEST_VALUE = 7, // with the gap before it
    LEAST_NAME_ROOM = 32,
    GAP = 2,
};

static void write_run(const struct terminal *terminal, const struct diff_side *side,
                      const char *role)
{
    const struct caption *caption = &side->caption;
    AUTO_FREE char *line = caption_line(caption, role);
    terminal_write_wrapped(terminal, line, 0);
    summary_write_remarks(caption->quality.remarks.items, caption->quality.remarks.count,
                          caption->quality.grave_remarks, GAP, terminal);
}

// A change takes one more column than a value, for its sign, and then one for "~".
static void write_figures(const struct terminal *terminal, const struct diff *diff,
                          const struct diff_amount *amount, int width)
{
    struct diff_change change = diff_compare(diff, amount);
    for (int side = 0; side < DIFF_SIDES; side++)
        fprintf(terminal->stream, "%*s", width,
                amount->weight[side] ? diff_value_text(diff, change.values[side]).text : "-");
    enum terminal_style style = change.is_noise         ? TERMINAL_DIM
                                : change.difference > 0 ? TERMINAL_RED
                                                        : TERMINAL_BLUE;
    if (change.difference)
        fprintf(terminal->stream, "%s%*s%c%s", terminal_style(terminal, style), width + 1,
                diff_difference_text(diff, change.difference).text, change.is_noise ? '~' : ' ',
                terminal_style(terminal, TERMINAL_PLAIN));
    else
        fprintf(terminal->stream, "%*s ", width + 1, "");
}

static void write_name(const struct terminal *terminal, const struct diff *diff,
                       const struct diff_row *row, size_t used)
{
    const struct diff_amount *total = &diff->labels[row->label].total;
    const char *inlined =
        diff->tree.labels.items[row->label].kind == TREE_INLINED ? " (inlined)" : "";
    // A function that was seen once or twice may just have been missed in the other run.
    const char *fate = diff_compare(diff, total).is_noise ? ""
                       : !total->weight[DIFF_AFTER]       ? " (gone)"
                       : !total->weight[DIFF_BEFORE]      ? " (new)"
                                                          : "";
    fprintf(terminal->stream, "%*s", GAP, "");
    abbreviation_write(terminal, row->name,
                       terminal_room(terminal, used + GAP + strlen(inlined) + strlen(fate)));
    fprintf(terminal->stream, "%s%s%s%s\n", terminal_style(terminal, TERMINAL_DIM), inlined, fate,
            terminal_style(terminal, TERMINAL_PLAIN));
}

static int value_width(const struct diff *diff)
{
    if (diff->measure == DIFF_SHARE)
        return NARROWEST_VALUE;
    struct diff_change whole = diff_compare_runs(diff);
    size_t widest = strlen(diff_value_text(diff, MAX(whole.values[0], whole.values[1])).text);
    return GAP + MAX(widest, strlen("1.03 ms"));
}

static void write_rows(const struct terminal *terminal, const struct diff *diff, bool by_total,
                       const struct diff_row *rows, size_t count)
{
    int width = value_width(diff);
    size_t figures_width = 3 * width + 2;
    // A narrow terminal has room only for the figures that the rows are ranked by.
    bool has_both = terminal->width >= 2 * figures_width + GAP + LEAST_NAME_ROOM;
    bool has_self = has_both || !by_total, has_total = has_both || by_total;
    FILE *stream = terminal->stream;
    fputs(terminal_style(terminal, TERMINAL_BOLD), stream);
    for (int is_total = !has_self; is_total <= has_total; is_total++)
        fprintf(stream, "%*s%*s%*s ", width, "Before", width, "After", width + 1,
                is_total ? "Total" : "Self");
    fprintf(stream, "%*sFunction%s\n", GAP, "", terminal_style(terminal, TERMINAL_PLAIN));

    for (const struct diff_row *row = rows; row < rows + count; row++) {
        if (has_self)
            write_figures(terminal, diff, &diff->labels[row->label].self, width);
        if (has_total)
            write_figures(terminal, diff, &diff->labels[row->label].total, width);
        write_name(terminal, diff, row, (has_self + has_total) * figures_width);
    }
}

void diff_table_write(const struct diff *diff, bool by_total, size_t limit,
                      const struct terminal *terminal)
{
    diff_rows rows = {0};
    diff_rank(diff, by_total, &rows);
    size_t changed = 0, beyond_noise = 0;
    vector_for_each (row, &rows) {
        changed += row->change.difference != 0;
        beyond_noise += !row->change.is_noise;
    }

    write_run(terminal, &diff->sides[DIFF_BEFORE], "Before");
    write_run(terminal, &diff->sides[DIFF_AFTER], "After");
    fputc('\n', terminal->stream);
    if (changed) {
        write_rows(terminal, diff, by_total, rows.items, MIN(changed, limit));
        fputc('\n', terminal->stream);
    }
    AUTO_FREE char *description = diff_describe(diff);
    terminal_write_wrapped(terminal, description, 0);
    AUTO_FREE char *key =
        changed ? must_format("~ marks sampling noise. Beyond noise: %s of %s.",
                              text_count(beyond_noise).text, text_count(changed).text)
                : must_format("No function's %s changed.", diff_measure_names[diff->measure]);
    terminal_write_wrapped(terminal, key, 0);
    vector_deinit(&rows);
}
