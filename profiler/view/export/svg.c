#include "view/export/svg.h"

#include <math.h>

#include "base/text.h"
#include "view/abbreviation.h"
#include "view/markup.h"

// In pixels. The font has a fixed pitch, so that a name can be cut to fit without measuring it.
enum {
    WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = WIDTH - 2 * MARGIN,
    ROW = 17,
    PADDING = 3
};
#define GLYPH_WIDTH 6.7
#define NARROWEST_BOX 0.5

// A few deep, narrow stacks would leave most of the picture blank. So it ends this many rows above
// the last frame that has a hundredth of its width.
enum {
    SPIRE_ROWS = 8
};

struct colour {
    double hue, saturation, lightness;
};

static const struct paint {
    const char *legend;
    struct colour colour;
} paints[] = {
    [TREE_ROOT] = {NULL, {220, 0.12, 0.86}},
    [TREE_PROCESS] = {NULL, {220, 0.12, 0.86}},
    [TREE_THREAD] = {NULL, {220, 0.12, 0.86}},
    [TREE_TRUNCATED] = {"truncated", {355, 0.85, 0.72}},
    [TREE_NATIVE] = {"native", {26, 0.92, 0.72}},
    [TREE_INLINED] = {"inlined", {46, 0.88, 0.74}},
    [TREE_JIT] = {"JIT", {140, 0.48, 0.68}},
    [TREE_KERNEL] = {"kernel", {268, 0.62, 0.80}},
    [TREE_SLEEPING] = {"sleeping", {212, 0.80, 0.76}},
    [TREE_RUNNABLE] = {"runnable", {184, 0.55, 0.66}},
};

static const struct colour grew = {6, 0.88, 0.66}, shrank = {212, 0.84, 0.66},
                           unchanged = {220, 0.10, 0.89};

struct box {
    uint32_t node;
    double x, width;
};

struct picture {
    FILE *stream;
    const struct tree *tree;
    const struct diff *diff; // or null
    VECTOR(struct box) boxes;
    uint32_t rows;
    bool has_cut_spires;
    double largest_change;
    int y; // of the next line of the heading
};

static double node_share(const struct picture *picture, uint32_t node)
{
    if (!picture->diff)
        return (double)picture->tree->nodes.items[node].total / picture->tree->nodes.items[0].total;
    struct diff_change change = diff_compare(picture->diff, &picture->diff->nodes[node].total);
    struct diff_change whole = diff_compare_runs(picture->diff);
    return (change.values[DIFF_BEFORE] + change.values[DIFF_AFTER]) /
           (whole.values[DIFF_BEFORE] + whole.values[DIFF_AFTER]);
}

// Breadth first, with the boxes as the queue.
static void lay_out(struct picture *picture)
{
    const struct tree_node *nodes = picture->tree->nodes.items;
    if (nodes[0].total)
        vector_push(&picture->boxes, (struct box){.x = MARGIN, .width = GRAPH_WIDTH});
    uint32_t last_wide_row = 0;
    for (size_t i = 0; i < picture->boxes.count; i++) {
        struct box parent = picture->boxes.items[i];
        uint32_t depth = nodes[parent.node].depth;
        if (depth > last_wide_row + SPIRE_ROWS) {
            picture->boxes.count = i;
            picture->has_cut_spires = true;
            break;
        }
        if (parent.width >= GRAPH_WIDTH / 100.0)
            last_wide_row = depth;
        picture->rows = depth + 1;
        double x = parent.x;
        for (uint32_t node = nodes[parent.node].first_child; node;
             node = nodes[node].next_sibling) {
            double width = GRAPH_WIDTH * node_share(picture, node);
            if (width >= NARROWEST_BOX)
                vector_push(&picture->boxes, (struct box){node, x, width});
            x += width;
        }
        if (picture->diff) {
            struct diff_change change =
                diff_compare(picture->diff, &picture->diff->nodes[parent.node].total);
            picture->largest_change = fmax(picture->largest_change, fabs(change.difference));
        }
    }
}

// As #rrggbb, since not every SVG viewer knows hsl().
static void write_fill(FILE *stream, struct colour colour)
{
    double reach = colour.saturation * fmin(colour.lightness, 1 - colour.lightness);
    fputs(" fill=\"#", stream);
    for (int offset = 12; offset; offset -= 4) {
        double sector = fmod(offset + colour.hue / 30, 12);
        double level = colour.lightness - reach * fmax(-1, fmin(fmin(sector - 3, 9 - sector), 1));
        fprintf(stream, "%02lx", lround(255 * level));
    }
    fputc('"', stream);
}

static struct colour choose_colour(const struct picture *picture, uint32_t node)
{
    if (picture->diff) {
        struct diff_change change = diff_compare(picture->diff, &picture->diff->nodes[node].total);
        if (change.is_noise)
            return unchanged;
        struct colour colour = change.difference > 0 ? grew : shrank;
        colour.lightness += 0.22 * (1 - sqrt(fabs(change.difference) / picture->largest_change));
        return colour;
    }
    uint32_t label = picture->tree->nodes.items[node].label;
    enum tree_kind kind = picture->tree->labels.items[label].kind;
    struct colour colour = paints[kind].colour;
    if (tree_kind_is_function(kind)) {
        // A name has the same shade in every picture, and neighbours seldom share one.
        uint32_t hash = 0;
        for (const char *next = tree_label_name(picture->tree, label); *next; next++)
            hash = hash * 31 + (uint8_t)*next;
        colour.hue += (int)(hash % 5) * 3 - 6;
        colour.lightness += ((int)(hash / 5 % 3) - 1) * 0.03;
    }
    return colour;
}

// How many bytes of `text` fit in so many columns. East Asian characters take two.
static size_t fitting_length(const char *text, int columns)
{
    size_t length = 0;
    for (; text[length]; length++) {
        uint8_t byte = text[length];
        if ((byte & 0xc0) != 0x80 && (columns -= byte >= 0xe3 ? 2 : 1) < 0)
            break;
    }
    return length;
}

static void write_cut(FILE *stream, const char *text, int columns)
{
    bool is_whole = !text[fitting_length(text, columns)];
    markup_write(stream, text, fitting_length(text, columns - !is_whole));
    fputs(is_whole ? "" : "…", stream);
}

static void write_text(FILE *stream, const char *text)
{
    markup_write(stream, text, strlen(text));
}

static void write_tooltip(const struct picture *picture, uint32_t id)
{
    const struct tree *tree = picture->tree;
    const struct tree_node *node = &tree->nodes.items[id];
    FILE *stream = picture->stream;
    fputs("<title>", stream);
    write_text(stream, tree_label_name(tree, node->label));
    if (picture->diff) {
        const struct diff *diff = picture->diff;
        const uint64_t *weights = diff->nodes[id].total.weight;
        struct diff_change change = diff_compare(diff, &diff->nodes[id].total);
        fprintf(stream, " (%s → %s%s)", diff_value_text(diff, change.values[DIFF_BEFORE]).text,
                diff_value_text(diff, change.values[DIFF_AFTER]).text,
                !weights[DIFF_AFTER]    ? ", gone"
                : !weights[DIFF_BEFORE] ? ", new"
                                        : "");
        fputs(change.is_noise && change.difference ? " within noise" : "", stream);
    } else {
        fprintf(stream, " (%s ", text_count(node->total).text);
        write_text(stream, caption_unit(tree->profile, node->total));
        fputs(", ", stream);
        write_text(stream, text_percent(node->total, tree->nodes.items[0].total).text);
        fputc(')', stream);
    }
    fputs("</title>", stream);
}

static void write_box(const struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    const struct tree_node *node = &picture->tree->nodes.items[box->node];
    int y = picture->y + (picture->rows - 1 - node->depth) * ROW;
    double width = box->width > 3 ? box->width - 0.7 : box->width;
    fputs("<g>", stream);
    write_tooltip(picture, box->node);
    fprintf(stream, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"1.5\"", box->x, y,
            width, ROW - 1);
    write_fill(stream, choose_colour(picture, box->node));
    fputs("/>", stream);
    int columns = (width - 2 * PADDING) / GLYPH_WIDTH;
    if (columns >= 3) {
        bool is_gone = picture->diff && !picture->diff->nodes[box->node].total.weight[DIFF_AFTER];
        fprintf(stream, "<text x=\"%.1f\" y=\"%d\"%s>", box->x + PADDING, y + 12,
                is_gone ? " text-decoration=\"line-through\"" : "");
        AUTO_FREE char *name = abbreviate(tree_label_name(picture->tree, node->label), columns);
        write_cut(stream, name, columns);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

// Wraps at spaces. With a null stream it only advances, which measures the heading.
static void write_paragraph(struct picture *picture, const char *text, const char *colour)
{
    while (*text) {
        size_t length = fitting_length(text, GRAPH_WIDTH / GLYPH_WIDTH);
        const char *space = text[length] ? memrchr(text, ' ', length) : NULL;
        length = space ? (size_t)(space + 1 - text) : length;
        if (picture->stream) {
            fprintf(picture->stream, "<text x=\"%d\" y=\"%d\" fill=\"%s\">", MARGIN,
                    picture->y + 12, colour);
            markup_write(picture->stream, text, length);
            fputs("</text>\n", picture->stream);
        }
        picture->y += ROW;
        text += length;
    }
}

static void write_caption(struct picture *picture, const struct caption *caption, const char *role)
{
    AUTO_FREE char *line = caption_line(caption, role);
    write_paragraph(picture, line, "#5b6472");
    for (size_t i = 0; i < caption->quality.remarks.count; i++)
        write_paragraph(picture, caption->quality.remarks.items[i],
                        i < caption->quality.grave_remarks ? "#8a5300" : "#5b6472");
}

static void write_captions(struct picture *picture, const struct caption *caption)
{
    picture->y = MARGIN + 24;
    if (picture->diff) {
        write_caption(picture, &picture->diff->sides[DIFF_BEFORE].caption, "Before");
        write_caption(picture, &picture->diff->sides[DIFF_AFTER].caption, "After");
        AUTO_FREE char *description = diff_describe(picture->diff);
        write_paragraph(picture, description, "#1c2128");
    } else {
        write_caption(picture, caption, NULL);
    }
    if (!picture->boxes.count)
        write_paragraph(picture, "This profile has no samples.", "#1c2128");
    picture->y += MARGIN;
}

// Returns where the next one goes.
static double write_key(FILE *stream, double x, int y, struct colour colour, const char *text)
{
    fprintf(stream, "<rect x=\"%.0f\" y=\"%d\" width=\"10\" height=\"10\" rx=\"2\"", x, y + 3);
    write_fill(stream, colour);
    fprintf(stream, "/><text x=\"%.0f\" y=\"%d\" fill=\"#5b6472\">%s</text>\n", x + 15, y + 12,
            text);
    return x + 32 + strlen(text) * GLYPH_WIDTH;
}

static void write_legend(const struct picture *picture, int y)
{
    if (picture->has_cut_spires)
        fprintf(picture->stream,
                "<text x=\"%d\" y=\"%d\" fill=\"#5b6472\" text-anchor=\"end\">"
                "stacks under 1%% are cut at the top</text>\n",
                WIDTH - MARGIN, y + 12);
    double x = MARGIN;
    if (picture->diff) {
        x = write_key(picture->stream, x, y, grew, "grew");
        x = write_key(picture->stream, x, y, shrank, "shrank (struck out if gone)");
        write_key(picture->stream, x, y, unchanged, "within noise");
        return;
    }
    bool is_drawn[ARRAY_LENGTH(paints)] = {0};
    const struct tree *tree = picture->tree;
    vector_for_each (box, &picture->boxes)
        is_drawn[tree->labels.items[tree->nodes.items[box->node].label].kind] = true;
    array_for_each (paint, paints)
        if (paint->legend && is_drawn[paint - paints])
            x = write_key(picture->stream, x, y, paint->colour, paint->legend);
}

static void write_picture(const struct tree *tree, const struct diff *diff,
                          const struct caption *caption, FILE *stream)
{
    struct picture picture = {.tree = tree, .diff = diff};
    lay_out(&picture);
    write_captions(&picture, caption);
    int legend_y = picture.y + picture.rows * ROW + MARGIN / 2,
        height = legend_y + ROW + MARGIN / 2;

    picture.stream = stream;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-size=\"11\" fill=\"#1c2128\" "
            "font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
            "<text x=\"%d\" y=\"%d\" font-size=\"15\" font-weight=\"bold\">",
            WIDTH, height, WIDTH, height, MARGIN, MARGIN + 14);
    write_cut(stream, caption->title, GRAPH_WIDTH / (GLYPH_WIDTH * 15 / 11));
    fputs("</text>\n", stream);
    write_captions(&picture, caption);
    vector_for_each (box, &picture.boxes)
        write_box(&picture, box);
    write_legend(&picture, legend_y);
    fputs("</svg>\n", stream);
    vector_deinit(&picture.boxes);
}

void svg_write(struct profile *profile, const struct view_options *options, FILE *stream)
{
    CLEANUP(tree_deinit) struct tree tree;
    struct tree_options shown = options->tree;
    shown.no_runtime = !options->shows_runtime;
    tree_init(&tree, profile, &shown);
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, profile, options->title);
    write_picture(&tree, NULL, &caption, stream);
}

void svg_write_diff(const struct diff *diff, const struct view_options *options, FILE *stream)
{
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, diff->profile, options->title);
    write_picture(&diff->tree, diff, &caption, stream);
}
