#include "annotate/printer.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    SHORT_LISTING = 60, // rows; it is shown whole
    CONTEXT = 10,       // rows on each side of a sampled one
    SHOWN_BYTES = 15,   // of what could not be decoded
    HOT_PERCENT = 10,
};

struct printer {
    const struct listing *listing;
    const struct profile *profile;
    const struct terminal *terminal;
    int self_width, calls_width; // of the counts; 0 where there is no such column
    int margin;
    struct source_files *sources;
    char *last_position;
};

// A file changed since the binary was built would show the wrong lines.
static void append_source_line(struct printer *printer, const struct symbol_call *call,
                               struct buffer *out)
{
    const struct source_file *file = source_files_find(printer->sources, call->file);
    const struct binary *binary = printer->listing->excerpt->binary;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (file->modified <= clock_from_timespec(binary->stamp.status.st_mtim))
        source_append_line(file, call->line, &text);
    const char *line = buffer_text(&text) + strspn(buffer_text(&text), " ");
    if (*line)
        buffer_append_format(out, "  %s", line);
}

// Names and lines here come straight from files, so they are cleaned.
static void write_clean(const struct printer *printer, struct buffer *text, size_t used)
{
    CLEANUP(buffer_deinit) struct buffer clean = {0};
    text_clean(&clean, buffer_text(text), text->size);
    terminal_write_fitted(printer->terminal, buffer_text(&clean),
                          terminal_room(printer->terminal, used));
    fprintf(printer->terminal->stream, "%s\n", terminal_style(printer->terminal, TERMINAL_PLAIN));
}

static void write_position(struct printer *printer, const struct listing_row *row)
{
    const struct profile *profile = printer->profile;
    const struct profile_place *place = &profile->places.items[row->place];
    struct symbol_call call = {
        .name = profile_string(profile, profile->functions.items[place->function].name),
        .file = place->file ? profile_string(profile, place->file) : NULL,
        .line = place->line,
    };
    bool is_inlined = place->caller;
    struct symbols *symbols = printer->listing->excerpt->symbols;
    struct symbol symbol;
    if (symbols && symbols_find(symbols, row->address, &symbol) && symbol.calls[0].file) {
        call = symbol.calls[0];
        is_inlined = symbol.count > 1;
    }
    if (!call.file || !call.line)
        return;

    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_format(&text, "%s:%u", text_base_name(call.file), call.line);
    if (is_inlined)
        buffer_append_format(&text, " in %s", call.name);
    if (printer->last_position && !strcmp(printer->last_position, buffer_text(&text)))
        return;
    free(printer->last_position);
    printer->last_position = must_duplicate(buffer_text(&text));
    if (symbols)
        append_source_line(printer, &call, &text);
    fprintf(printer->terminal->stream, "%*s%s", printer->margin, "",
            terminal_style(printer->terminal, TERMINAL_BLUE));
    write_clean(printer, &text, printer->margin);
}

static void describe_row(const struct printer *printer, const struct listing_row *row,
                         struct buffer *text)
{
    const struct excerpt *excerpt = printer->listing->excerpt;
    struct instruction instruction;
    if (!row->is_decoded || !listing_decode(printer->listing, row->address, &instruction)) {
        buffer_append_format(text, "(%s not decoded)", text_size(row->size).text);
        for (size_t i = 0; row->self && i < MIN(row->size, SHOWN_BYTES); i++)
            buffer_append_format(text, " %02x",
                                 excerpt->bytes.bytes[row->address - excerpt->address + i]);
        return;
    }
    buffer_append_text(text, instruction.text);
    bool leaves =
        instruction.is_call || instruction.target - excerpt->address >= excerpt->bytes.size;
    struct symbol symbol;
    if (instruction.target && leaves && excerpt->symbols &&
        symbols_find(excerpt->symbols, instruction.target, &symbol))
        buffer_append_format(text, " <%s>", symbol.calls[symbol.count - 1].name);
}

static void write_row(struct printer *printer, const struct listing_row *row)
{
    const struct terminal *terminal = printer->terminal;
    uint64_t whole = printer->listing->excerpt->self;
    if (row->is_decoded)
        write_position(printer, row);

    enum terminal_style style = row->self || row->calls ? TERMINAL_PLAIN : TERMINAL_DIM;
    if (row->self && row->self >= whole / (100.0 / HOT_PERCENT))
        style = TERMINAL_RED;
    fprintf(terminal->stream, "%s%8s %*s", terminal_style(terminal, style),
            row->self ? text_percent(row->self, whole).text : "", printer->self_width,
            row->self ? text_count(row->self).text : "");
    int used = printer->margin;
    fprintf(terminal->stream, "%*s  ", printer->calls_width,
            row->calls ? text_count(row->calls).text : "");
    used += fprintf(terminal->stream, "%" PRIx64 " %c ", row->address, row->is_target ? '>' : ' ');
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe_row(printer, row, &text);
    write_clean(printer, &text, used);
}

static bool is_near_samples(const struct listing *listing, size_t index)
{
    size_t end = MIN(index + CONTEXT + 1, listing->rows.count);
    for (size_t i = index - MIN(index, CONTEXT); i < end; i++)
        if (listing->rows.items[i].self || listing->rows.items[i].calls)
            return true;
    return false;
}

void annotation_write(const struct listing *listing, const struct profile *profile,
                      struct source_files *sources, bool shows_all, const struct terminal *terminal)
{
    const struct excerpt *excerpt = listing->excerpt;
    struct printer printer = {listing, profile, .terminal = terminal, .sources = sources};
    printer.self_width = strlen(text_count(excerpt->self).text);
    if (excerpt->calls)
        printer.calls_width = 2 + MAX(strlen("Calls"), strlen(text_count(excerpt->calls).text));
    fputs(terminal_style(terminal, TERMINAL_BOLD), terminal->stream);
    printer.margin = fprintf(terminal->stream, "%8s %*s%*s  ", "Self", printer.self_width, "",
                             printer.calls_width, excerpt->calls ? "Calls" : "");
    fprintf(terminal->stream, "Code%s\n", terminal_style(terminal, TERMINAL_PLAIN));

    shows_all |= listing->rows.count <= SHORT_LISTING;
    size_t skipped = 0;
    for (size_t i = 0; i <= listing->rows.count; i++) {
        bool is_end = i == listing->rows.count;
        if (!is_end && !shows_all && !is_near_samples(listing, i)) {
            skipped += listing->rows.items[i].size;
            continue;
        }
        if (skipped)
            fprintf(terminal->stream, "%*s%s(%s without samples)%s\n", printer.margin, "",
                    terminal_style(terminal, TERMINAL_DIM), text_size(skipped).text,
                    terminal_style(terminal, TERMINAL_PLAIN));
        skipped = 0;
        if (!is_end)
            write_row(&printer, &listing->rows.items[i]);
    }

    free(printer.last_position);
}
