#include "view/terminal/diff_table.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "view/abbreviation.h"
#include "view/terminal/summary.h"

enum {
    SHARE_WIDTH = 7, // with the gap before it
    CHANGE_WIDTH = 8,
    FIGURES_WIDTH = 2 * SHARE_WIDTH + CHANGE_WIDTH + 1, // the last column is for "~"
    GAP = 2,
};

struct row {
    uint32_t label;
    const char *name;
    struct diff_change change;
};

static int compare_rows(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    return COMPARE(left->change.is_noise, right->change.is_noise)
               ?: COMPARE(fabs(right->change.difference), fabs(left->change.difference))
               ?: strcmp(left->name, right->name);
}

static void write_run(const struct terminal *terminal, const struct diff_side *side,
                      const char *role)
{
    const struct caption *caption = &side->caption;
    AUTO_FREE char *line = caption_line(caption, role);
    terminal_write_wrapped(terminal, line, 0);
    summary_write_remarks(caption->quality.remarks.items, caption->quality.remarks.count,
                          caption->quality.grave_remarks, GAP, terminal);
}

static void write_figures(const struct terminal *terminal, const struct diff *diff,
                          const uint64_t weights[DIFF_SIDES])
{
    for (int side = 0; side < DIFF_SIDES; side++)
        fprintf(terminal->stream, "%*s", SHARE_WIDTH,
                weights[side] ? text_percent(weights[side], diff->sides[side].weight).text : "-");
    struct diff_change change = diff_compare(diff, weights);
    enum terminal_style style = change.is_noise         ? TERMINAL_DIM
                                : change.difference > 0 ? TERMINAL_RED
                                                        : TERMINAL_BLUE;
    if (change.difference)
        fprintf(terminal->stream, "%s%+*.1f%c%s", terminal_style(terminal, style), CHANGE_WIDTH,
                100 * change.difference, change.is_noise ? '~' : ' ',
                terminal_style(terminal, TERMINAL_PLAIN));
    else
        fprintf(terminal->stream, "%*s ", CHANGE_WIDTH, "");
}

static void write_name(const struct terminal *terminal, const struct diff *diff,
                       const struct row *row, size_t used)
{
    const uint64_t *totals = diff->labels[row->label].total;
    const char *inlined =
        diff->tree.labels.items[row->label].kind == TREE_INLINED ? " (inlined)" : "";
    // A function that was seen once or twice may just have been missed in the other run.
    const char *fate = diff_compare(diff, totals).is_noise ? ""
                       : !totals[DIFF_AFTER]               ? " (gone)"
                       : !totals[DIFF_BEFORE]              ? " (new)"
                                                           : "";
    fprintf(terminal->stream, "%*s", GAP, "");
    abbreviation_write(terminal, row->name,
                       terminal_room(terminal, used + GAP + strlen(inlined) + strlen(fate)));
    fprintf(terminal->stream, "%s%s%s%s\n", terminal_style(terminal, TERMINAL_DIM), inlined, fate,
            terminal_style(terminal, TERMINAL_PLAIN));
}

static void write_rows(const struct terminal *terminal, const struct diff *diff, bool by_total,
                       const struct row *rows, size_t count)
{
    // A narrow terminal has room only for the figures that the rows are ranked by.
    bool has_both = terminal->width >= 80;
    bool has_self = has_both || !by_total, has_total = has_both || by_total;
    FILE *stream = terminal->stream;
    fputs(terminal_style(terminal, TERMINAL_BOLD), stream);
    for (int is_total = !has_self; is_total <= has_total; is_total++)
        fprintf(stream, "%*s%*s%*s ", SHARE_WIDTH, "Before", SHARE_WIDTH, "After", CHANGE_WIDTH,
                is_total ? "Total" : "Self");
    fprintf(stream, "%*sFunction%s\n", GAP, "", terminal_style(terminal, TERMINAL_PLAIN));

    for (const struct row *row = rows; row < rows + count; row++) {
        if (has_self)
            write_figures(terminal, diff, diff->labels[row->label].self);
        if (has_total)
            write_figures(terminal, diff, diff->labels[row->label].total);
        write_name(terminal, diff, row, (has_self + has_total) * FIGURES_WIDTH);
    }
}

void diff_table_write(const struct diff *diff, bool by_total, size_t limit,
                      const struct terminal *terminal)
{
    VECTOR(struct row) rows = {0};
    size_t beyond_noise = 0;
    for (uint32_t label = 1; label < diff->tree.labels.count; label++) {
        const struct diff_weights *weights = &diff->labels[label];
        struct diff_change change = diff_compare(diff, by_total ? weights->total : weights->self);
        if (diff->functions[label] == label && change.difference) {
            vector_push(&rows, (struct row){label, tree_label_name(&diff->tree, label), change});
            beyond_noise += !change.is_noise;
        }
    }
    vector_sort(&rows, compare_rows);

    write_run(terminal, &diff->sides[DIFF_BEFORE], "Before");
    write_run(terminal, &diff->sides[DIFF_AFTER], "After");
    fputc('\n', terminal->stream);
    if (rows.count) {
        write_rows(terminal, diff, by_total, rows.items, MIN(rows.count, limit));
        fputc('\n', terminal->stream);
        AUTO_FREE char *key =
            must_format("Changes are in points of each run's total; ~ marks sampling noise. "
                        "Beyond noise: %s of %s.",
                        text_count(beyond_noise).text, text_count(rows.count).text);
        terminal_write_wrapped(terminal, key, 0);
    } else {
        terminal_write_wrapped(terminal, "No function's share changed.", 0);
    }
    vector_deinit(&rows);
}
