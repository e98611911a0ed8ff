#include "view/terminal/live_table.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/quality.h"
#include "view/terminal/ranking_table.h"

enum {
    ESCAPE = 033,
    DELETE = 0177,
    INTERRUPT = 3,
    OTHER_LINES = 5, // the target, the figures, a title, the table's heading, and the keys
};

static void select_name(struct live_table *table, const char *name)
{
    free(table->selected);
    table->selected = name ? must_duplicate(name) : NULL;
}

void live_table_deinit(struct live_table *table)
{
    vector_for_each (step, &table->steps)
        free(step->function);
    vector_deinit(&table->steps);
    free(table->selected);
    free(table->first);
}

// ---- Keys ----

static void type(struct live_table *table, int key)
{
    size_t length = strlen(table->filter);
    if (key == ESCAPE)
        length = 0;
    else if ((key == DELETE || key == '\b') && length)
        while (--length && (table->filter[length] & 0xc0) == 0x80) // within a character
            continue;
    else if (key >= ' ' && key <= UINT8_MAX && key != DELETE && length < sizeof table->filter - 1)
        table->filter[length++] = (char)key;
    table->filter[length] = '\0';
    table->is_typing = key != ESCAPE && key != '\n' && key != '\r';
}

static void open_function(struct live_table *table, enum ranking_scope scope)
{
    const char *name = table->selected ?: table->first;
    if (!name)
        return;
    vector_push(&table->steps, (struct live_step){scope, must_duplicate(name)});
    select_name(table, NULL);
    *table->filter = '\0';
}

static void go_back(struct live_table *table)
{
    if (!*table->filter && table->steps.count) {
        free(table->selected);
        table->selected = table->steps.items[--table->steps.count].function;
    }
    *table->filter = '\0';
}

enum live_action live_table_press(struct live_table *table, int key)
{
    *table->message = '\0';
    if (key == INTERRUPT || (key == 'q' && !table->is_typing))
        return LIVE_QUIT;
    if (table->is_typing)
        type(table, key);
    else if (key == LIVE_UP || key == 'k' || key == LIVE_DOWN || key == 'j')
        table->move += key == LIVE_UP || key == 'k' ? -1 : 1;
    else if (key == LIVE_PAGE_UP || key == LIVE_PAGE_DOWN)
        table->move += key == LIVE_PAGE_UP ? -(long)table->height : (long)table->height;
    else if (key == LIVE_LEFT || key == 'c')
        open_function(table, RANKING_CALLERS);
    else if (key == LIVE_RIGHT || key == '\n' || key == '\r')
        open_function(table, RANKING_CALLEES);
    else if (key == ESCAPE || key == DELETE || key == '\b')
        go_back(table);
    else if (key == 's')
        table->by_total = !table->by_total;
    else if (key == 'r')
        table->shows_runtime = !table->shows_runtime;
    else if (key == 'p' || key == ' ')
        table->is_paused = !table->is_paused;
    else if (key == '/')
        table->is_typing = true;
    else if (key == 'w')
        return LIVE_SAVE;
    return LIVE_NOTHING;
}

// ---- Drawing ----

static void rank(const struct live_table *table, struct profile *profile, struct ranking *ranking)
{
    struct live_step step = table->steps.count ? vector_last(&table->steps) : (struct live_step){0};
    struct ranking_request request = {RANKING_FUNCTION,
                                      step.scope,
                                      profile_add_string(profile, step.function),
                                      table->whole_names,
                                      !table->shows_runtime,
                                      .names_waits = true,
                                      .by_total = table->by_total || step.function};
    ranking_init(ranking, profile, profile->samples.items, profile->samples.count, &request);
    size_t kept = 0;
    vector_for_each (row, &ranking->rows)
        if (strcasestr(profile_string(profile, row->name), table->filter) ||
            strcasestr(profile_string(profile, row->detail), table->filter))
            ranking->rows.items[kept++] = *row;
    ranking->rows.count = kept;
}

// Takes `text`.
static void write_line(const struct terminal *terminal, enum terminal_style style, char *text)
{
    fputs(terminal_style(terminal, style), terminal->stream);
    terminal_write_fitted(terminal, text, terminal->width);
    fprintf(terminal->stream, "%s\n", terminal_style(terminal, TERMINAL_PLAIN));
    free(text);
}

static char *describe_samples(const struct profile *profile)
{
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile);
    if (!quality.samples)
        return must_duplicate(profile->info.duration ? "No samples"
                                                     : "Waiting for the first samples");
    return must_format("%s samples in %s, %s of stacks complete, %s lost",
                       text_count(quality.samples).text, text_duration(profile->info.duration).text,
                       text_percent(quality.ends[PROFILE_END_ROOT], quality.user_stacks).text,
                       text_count(quality.lost).text);
}

static char *describe_view(const struct live_table *table)
{
    const struct live_step *step = table->steps.count ? &vector_last(&table->steps) : NULL;
    const char *what = !step                            ? (table->by_total ? "By total" : "By self")
                       : step->scope == RANKING_CALLERS ? "Callers of "
                                                        : "Callees of ";
    return must_format("%s%s%s%s%s%s", table->is_paused ? "Paused. " : "", what,
                       step ? step->function : "",
                       *table->filter || table->is_typing ? ", matching: " : "", table->filter,
                       table->is_typing ? "_" : "");
}

// Returns the selected row, and scrolls to it.
static size_t move_selection(struct live_table *table, const struct ranking *ranking)
{
    long count = (long)ranking->rows.count, row = 0;
    while (table->selected && row < count &&
           strcmp(profile_string(ranking->profile, ranking->rows.items[row].name),
                  table->selected) != 0)
        row++;
    row = MAX(MIN(row % MAX(count, 1) + table->move, count - 1), 0);
    free(table->first);
    table->first =
        count ? must_duplicate(profile_string(ranking->profile, ranking->rows.items[0].name))
              : NULL;
    if (table->move || !row)
        select_name(table,
                    row ? profile_string(ranking->profile, ranking->rows.items[row].name) : NULL);
    table->move = 0;
    table->first_row = MIN(MAX((long)table->first_row, row + 1 - (long)table->height), row);
    return row;
}

static void write_rows(struct live_table *table, const struct ranking *ranking,
                       const struct terminal *terminal)
{
    size_t selected = move_selection(table, ranking) - table->first_row, size;
    struct ranking shown = *ranking;
    if (shown.rows.count) {
        shown.rows.items += table->first_row;
        shown.rows.count -= table->first_row;
    }
    AUTO_FREE char *text = NULL;
    struct terminal memory = {must_have(open_memstream(&text, &size)), terminal->width,
                              terminal->has_color};
    ranking_write(&shown, table->height, &memory);
    fclose(memory.stream);
    // Every row starts with a space, which makes room for the mark.
    char *rest = text;
    for (size_t i = 0; i <= table->height; i++) {
        char *line = strsep(&rest, "\n");
        if (i == selected + 1 && line && *line)
            *line = '>';
        fprintf(terminal->stream, "%s\n", line ?: "");
    }
}

void live_table_draw(struct live_table *table, struct profile *profile,
                     const struct terminal *terminal, size_t height)
{
    static const char keys[] =
        "c callers  Enter callees  Esc back  s sort  / filter  p pause  w save  q quit";
    table->height = MAX(height, OTHER_LINES + 1) - OTHER_LINES;
    write_line(terminal, TERMINAL_BOLD,
               must_duplicate(profile_string(profile, profile->info.command)));
    write_line(terminal, TERMINAL_PLAIN, describe_samples(profile));
    write_line(terminal, table->is_paused ? TERMINAL_YELLOW : TERMINAL_PLAIN, describe_view(table));
    CLEANUP(ranking_deinit) struct ranking ranking;
    rank(table, profile, &ranking);
    write_rows(table, &ranking, terminal);
    write_line(terminal, *table->message ? TERMINAL_BOLD : TERMINAL_DIM,
               must_duplicate(*table->message ? table->message : keys));
}

void live_table_print(const struct live_table *table, struct profile *profile,
                      const struct terminal *terminal, size_t limit)
{
    write_line(terminal, TERMINAL_PLAIN, describe_samples(profile));
    CLEANUP(ranking_deinit) struct ranking ranking;
    rank(table, profile, &ranking);
    if (ranking.rows.count)
        ranking_write(&ranking, MIN(limit, ranking_count_hot(&ranking)), terminal);
    fputc('\n', terminal->stream);
}
