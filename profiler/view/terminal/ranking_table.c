#include "view/terminal/ranking_table.h"

#include <sys/param.h>

#include "base/text.h"
#include "view/abbreviation.h"

enum {
    SHARE_WIDTH = 8, // with the gap before it
    GAP = 2,
    MOST_PADDING = 60, // in a pipe, one long name must not push every row's last column away
};

static const char INLINED[] = " (inlined)";

struct layout {
    int count_width;
    size_t name_width, name_limit, detail_limit;
    bool has_waiting, has_details;
};

static const char *name_suffix(const struct ranking_row *row)
{
    return row->is_inlined && !row->is_called ? INLINED : "";
}

static struct layout lay_out(const struct ranking *ranking, size_t count,
                             const struct terminal *terminal)
{
    struct layout layout = {.name_width = strlen(ranking->name_heading)};
    size_t detail_width = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        size_t name = terminal_text_width(profile_string(ranking->profile, row->name));
        size_t detail = terminal_text_width(profile_string(ranking->profile, row->detail));
        layout.count_width = MAX(layout.count_width, (int)strlen(text_count(row->total).text));
        layout.name_width = MAX(layout.name_width, name + strlen(name_suffix(row)));
        layout.has_waiting |= row->waiting > 0;
        detail_width = MAX(detail_width, detail);
    }
    layout.has_details = detail_width > 0;

    if (terminal->width == TERMINAL_UNLIMITED) {
        layout.name_width = MIN(layout.name_width, MOST_PADDING);
        layout.name_limit = layout.detail_limit = TERMINAL_UNLIMITED;
        return layout;
    }
    size_t figures = (ranking->is_flat ? 1 : 2) * (SHARE_WIDTH + 1 + layout.count_width) + GAP +
                     (layout.has_waiting ? SHARE_WIDTH + 1 : 0);
    size_t room = terminal_room(terminal, figures);
    size_t reserved =
        detail_width ? MIN(MAX(detail_width, strlen(ranking->detail_heading)), room / 3) + GAP : 0;
    layout.name_limit = layout.name_width = MIN(layout.name_width, room - reserved);
    layout.detail_limit = room - layout.name_width - (detail_width ? GAP : 0);
    return layout;
}

static void write_names(const struct terminal *terminal, const struct layout *layout,
                        const char *name, const char *suffix, const char *detail,
                        enum terminal_style detail_style)
{
    if (layout->name_limit < 2 * strlen(suffix) &&
        terminal_text_width(name) + strlen(suffix) > layout->name_limit)
        suffix = "";
    fprintf(terminal->stream, "%*s", GAP, "");
    size_t used = abbreviation_write(terminal, name, layout->name_limit - strlen(suffix));
    used += strlen(suffix);
    fprintf(terminal->stream, "%s%s", terminal_style(terminal, detail_style), suffix);
    if (layout->has_details && *detail) {
        size_t padding = layout->name_width - MIN(used, layout->name_width);
        fprintf(terminal->stream, "%*s", (int)padding + GAP, "");
        abbreviation_write(terminal, detail, layout->detail_limit);
    }
    fprintf(terminal->stream, "%s\n", terminal_style(terminal, TERMINAL_PLAIN));
}

static void write_figure(const struct terminal *terminal, const struct layout *layout,
                         uint64_t weight, uint64_t whole)
{
    fprintf(terminal->stream, "%*s %s%*s%s", SHARE_WIDTH, text_percent(weight, whole).text,
            terminal_style(terminal, TERMINAL_DIM), layout->count_width, text_count(weight).text,
            terminal_style(terminal, TERMINAL_PLAIN));
}

void ranking_write(const struct ranking *ranking, size_t limit, const struct terminal *terminal)
{
    static const enum terminal_style styles[] = {[PROFILE_NATIVE] = TERMINAL_PLAIN,
                                                 [PROFILE_JIT] = TERMINAL_GREEN,
                                                 [PROFILE_KERNEL] = TERMINAL_YELLOW};
    size_t count = MIN(limit, ranking->rows.count);
    struct layout layout = lay_out(ranking, count, terminal);
    fputs(terminal_style(terminal, TERMINAL_BOLD), terminal->stream);
    if (!ranking->is_flat)
        fprintf(terminal->stream, "%*s %*s", SHARE_WIDTH, "Self", layout.count_width, "");
    fprintf(terminal->stream, "%*s %*s%s", SHARE_WIDTH, "Total", layout.count_width, "",
            layout.has_waiting ? "  Waiting" : "");
    write_names(terminal, &layout, ranking->name_heading, "", ranking->detail_heading,
                TERMINAL_BOLD);

    for (size_t i = 0; i < count; i++) {
        const struct ranking_row *row = &ranking->rows.items[i];
        if (!ranking->is_flat)
            write_figure(terminal, &layout, row->self, ranking->whole);
        write_figure(terminal, &layout, row->total, ranking->whole);
        if (layout.has_waiting)
            fprintf(terminal->stream, " %*s", SHARE_WIDTH,
                    text_percent(row->waiting, ranking->whole).text);
        fputs(terminal_style(terminal, styles[row->kind]), terminal->stream);
        write_names(terminal, &layout, profile_string(ranking->profile, row->name),
                    name_suffix(row), profile_string(ranking->profile, row->detail), TERMINAL_DIM);
    }
}
