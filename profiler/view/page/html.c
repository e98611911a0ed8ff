#include "view/page/html.h"

#include "base/text.h"
#include "view/markup.h"
#include "view/page/html_data.h"

#define EMBED(file) ".incbin \"" PAGE_DIRECTORY "/" file "\"\n"

// Global, since link-time optimisation may part the text from the code that uses it.
#define SYMBOL(name) ".globl " #name "\n" #name ":\n"
#define DEFINE_TEXT(name, contents) \
    __asm__(".pushsection .rodata\n" SYMBOL(name) contents ".byte 0\n.popsection")

// clang-format off
DEFINE_TEXT(page_template, EMBED("page.html"));
DEFINE_TEXT(page_style, EMBED("page.css"));
// Each module comes after those that it imports.
DEFINE_TEXT(page_modules,
            EMBED("dom.js") EMBED("profile.js") EMBED("state.js") EMBED("measure.js")
            EMBED("shape.js") EMBED("nodes.js") EMBED("tree.js") EMBED("lines.js")
            EMBED("boxes.js") EMBED("pattern.js") EMBED("search.js") EMBED("palette.js")
            EMBED("names.js") EMBED("painter.js") EMBED("pointer.js") EMBED("graph.js")
            EMBED("tooltip.js") EMBED("axis.js") EMBED("timeline.js") EMBED("tracks.js")
            EMBED("chart_painter.js") EMBED("chart.js") EMBED("details.js") EMBED("finder.js")
            EMBED("table.js") EMBED("header.js") EMBED("controls.js")
            EMBED("main.js"));
// clang-format on

__attribute__((visibility("hidden"))) extern const char page_template[], page_style[],
    page_modules[];

// Without their imports, which take one line each, the modules in a row are one module.
static void write_script(FILE *stream)
{
    for (const char *line = page_modules, *end; (end = strchr(line, '\n')); line = end + 1)
        if (!text_starts_with(line, "import "))
            fwrite(line, 1, end + 1 - line, stream);
}

// Copies the template up to `slot`, and returns what follows that.
static const char *write_until(FILE *stream, const char *rest, const char *slot)
{
    const char *found = strstr(rest, slot);
    fwrite(rest, 1, found - rest, stream);
    return found + strlen(slot);
}

static void write_page(struct profile *profile, const struct diff *diff,
                       const struct view_options *options, FILE *stream)
{
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, profile, options->title);

    const char *rest = write_until(stream, page_template, "@TITLE@");
    markup_write(stream, caption.title, strlen(caption.title));
    rest = write_until(stream, rest, "@STYLE@");
    fputs(page_style, stream);
    rest = write_until(stream, rest, "@DATA@");
    html_data_write(profile, diff, &caption, options, stream);
    rest = write_until(stream, rest, "@SCRIPT@");
    write_script(stream);
    fputs(rest, stream);
}

void html_write(struct profile *profile, const struct view_options *options, FILE *stream)
{
    write_page(profile, NULL, options, stream);
}

void html_write_diff(const struct diff *diff, const struct view_options *options, FILE *stream)
{
    write_page(diff->profile, diff, options, stream);
}
