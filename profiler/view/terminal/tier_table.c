#include "view/terminal/tier_table.h"

#include <sys/param.h>

#include "base/text.h"
#include "view/abbreviation.h"

enum {
    FIGURE_WIDTH = 10, // with the gap after it
    GAP = 2,
    WIDEST_COLUMN = 50, // of names, in a pipe
};

// Returns the first share of the next function.
static size_t describe_tiers(const struct tier_split *split, const struct profile *profile,
                             size_t first, struct buffer *text)
{
    const struct tier_share *shares = split->shares.items;
    size_t i = first;
    for (; i < split->shares.count && shares[i].function == shares[first].function; i++)
        buffer_append_format(text, "%s%s %s", i == first ? "" : ", ",
                             profile_string(profile, shares[i].tier),
                             text_percent(shares[i].weight, shares[i].function_weight).text);
    return i;
}

void tier_table_write(const struct tier_split *split, const struct profile *profile, uint64_t whole,
                      size_t limit, const struct terminal *terminal)
{
    const struct tier_share *shares = split->shares.items;
    size_t width = strlen("Function"), end = 0;
    for (size_t rows = 0; end < split->shares.count; end++) {
        if ((!end || shares[end].function != shares[end - 1].function) && rows++ == limit)
            break;
        width = MAX(width, terminal_text_width(profile_string(profile, shares[end].function)));
    }
    bool is_pipe = terminal->width == TERMINAL_UNLIMITED;
    width = MIN(width, is_pipe ? WIDEST_COLUMN : terminal_room(terminal, FIGURE_WIDTH) / 2);

    FILE *stream = terminal->stream;
    fprintf(stream, "%s%8s  %-*sTiers%s\n", terminal_style(terminal, TERMINAL_BOLD), "Self",
            (int)width + GAP, "Function", terminal_style(terminal, TERMINAL_PLAIN));
    for (size_t i = 0; i < end;) {
        fprintf(stream, "%8s  %s", text_percent(shares[i].function_weight, whole).text,
                terminal_style(terminal, TERMINAL_GREEN));
        size_t used = abbreviation_write(terminal, profile_string(profile, shares[i].function),
                                         is_pipe ? TERMINAL_UNLIMITED : width);
        fprintf(stream, "%s%*s", terminal_style(terminal, TERMINAL_PLAIN),
                (int)(width - MIN(used, width)) + GAP, "");
        CLEANUP(buffer_deinit) struct buffer tiers = {0};
        i = describe_tiers(split, profile, i, &tiers);
        terminal_write_fitted(terminal, buffer_text(&tiers),
                              terminal_room(terminal, FIGURE_WIDTH + width + GAP));
        fputc('\n', stream);
    }
}
