#include "annotate/line_printer.h"

#include <sys/param.h>

#include "base/text.h"

enum {
    CONTEXT = 3, // lines on each side of a sampled one
    SHARE_WIDTH = 8,
    NUMBER_WIDTH = 7,
    HOT_PERCENT = 10,
};

struct printer {
    const struct function_lines *lines;
    const struct terminal *terminal;
    int count_width;
};

static int write_figure(const struct printer *printer, uint64_t weight)
{
    return fprintf(printer->terminal->stream, "%*s %*s", SHARE_WIDTH,
                   weight ? text_percent(weight, printer->lines->total).text : "",
                   printer->count_width, weight ? text_count(weight).text : "");
}

static void write_row(const struct printer *printer, const struct sampled_line *line,
                      const char *number, const char *text)
{
    const struct terminal *terminal = printer->terminal;
    enum terminal_style style = line->total ? TERMINAL_PLAIN : TERMINAL_DIM;
    if (line->total >= printer->lines->total / (100.0 / HOT_PERCENT))
        style = TERMINAL_RED;
    fputs(terminal_style(terminal, style), terminal->stream);
    int used = write_figure(printer, line->self);
    used += write_figure(printer, line->total);
    used += fprintf(terminal->stream, "%*s%s", NUMBER_WIDTH, number, *text ? "  " : "");
    terminal_write_fitted(terminal, text, terminal_room(terminal, used));
    fprintf(terminal->stream, "%s\n", terminal_style(terminal, TERMINAL_PLAIN));
}

static void write_line(const struct printer *printer, const struct source_file *file,
                       const struct sampled_line *line)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    source_append_line(file, line->line, &text);
    AUTO_FREE char *number = must_format("%u", line->line);
    write_row(printer, line, number, buffer_text(&text));
}

static void write_file_heading(const struct printer *printer, const struct profile *profile,
                               const struct source_file *file)
{
    const struct terminal *terminal = printer->terminal;
    const struct profile_info *info = &profile->info;
    const char *remark = "";
    if (!file->path)
        remark = " was not found; --source-dir says where to look";
    else if (info->start_time && file->modified > info->start_time)
        remark = " is newer than the recording, so its lines may have moved";
    AUTO_FREE char *heading = must_format("%s%s", file->name, remark);
    fprintf(terminal->stream, "\n%s",
            terminal_style(terminal, *remark ? TERMINAL_YELLOW : TERMINAL_BLUE));
    terminal_write_wrapped(terminal, heading, 0);
    fprintf(terminal->stream, "%s%*s %*s%*s %*s%*s%s\n", terminal_style(terminal, TERMINAL_BOLD),
            SHARE_WIDTH, "Self", printer->count_width, "", SHARE_WIDTH, "Total",
            printer->count_width, "", NUMBER_WIDTH, "Line",
            terminal_style(terminal, TERMINAL_PLAIN));
}

// Writes the lines from `first` to before `end` that the file has.
static void write_unsampled(const struct printer *printer, const struct source_file *file,
                            uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end && number <= source_line_count(file); number++)
        write_line(printer, file, &(struct sampled_line){.line = number});
}

static void write_file(const struct printer *printer, const struct source_file *file,
                       const struct sampled_line *lines, size_t count, bool shows_all)
{
    write_unsampled(printer, file, lines[0].line - MIN(lines[0].line - 1, CONTEXT), lines[0].line);
    for (size_t i = 0; i < count; i++) {
        write_line(printer, file, &lines[i]);
        uint64_t after = lines[i].line + UINT64_C(1);
        uint64_t next = i + 1 < count ? lines[i + 1].line : after + CONTEXT;
        if (shows_all || !file->path || next - after <= 2 * CONTEXT + 1) {
            write_unsampled(printer, file, after, next);
            continue;
        }
        write_unsampled(printer, file, after, after + CONTEXT);
        write_row(printer, &(struct sampled_line){0}, "...", "");
        write_unsampled(printer, file, next - CONTEXT, next);
    }
}

void line_printer_write(const struct function_lines *lines, const struct profile *profile,
                        struct source_files *sources, bool shows_all,
                        const struct terminal *terminal)
{
    struct printer printer = {lines, terminal, strlen(text_count(lines->total).text)};
    const struct sampled_line *list = lines->list.items;
    bool has_unknown = lines->list.count && !list[0].file;
    for (size_t first = has_unknown, end; first < lines->list.count; first = end) {
        for (end = first; end < lines->list.count && list[end].file == list[first].file;)
            end++;
        const struct source_file *file =
            source_files_find(sources, profile_string(profile, list[first].file));
        write_file_heading(&printer, profile, file);
        write_file(&printer, file, list + first, end - first, shows_all);
    }
    if (has_unknown)
        write_row(&printer, list, "?", "(no line is known)");
}
