// To keep deep stacks readable, the tree indents only where it branches, and a function that calls
// only itself takes one line.

#include "view/terminal/tree_text.h"

#include <sys/param.h>

#include "base/text.h"
#include "view/abbreviation.h"

enum {
    FIGURES_WIDTH = 18,
    BRANCH_WIDTH = 3,
};

enum position {
    ONLY_CHILD,
    EARLIER_CHILD,
    LAST_CHILD,
};

struct pending {
    uint32_t node;
    uint32_t level; // how many branches lie above it
    enum position position;
};

struct writer {
    const struct tree *tree;
    const struct terminal *terminal;
    double least_weight;
    VECTOR(struct pending) pending; // the next one last
    VECTOR(bool) rails;             // for each level, whether more of its branches follow
};

static int compare_pending(const void *a, const void *b, void *context)
{
    const struct tree *tree = context;
    const struct tree_node *left = &tree->nodes.items[((const struct pending *)a)->node];
    const struct tree_node *right = &tree->nodes.items[((const struct pending *)b)->node];
    int order = COMPARE(left->total, right->total);
    return order ? order
                 : strcmp(tree_label_name(tree, right->label), tree_label_name(tree, left->label));
}

// Returns how many there were.
static size_t push_children(struct writer *writer, uint32_t parent)
{
    const struct tree_node *nodes = writer->tree->nodes.items;
    size_t first = writer->pending.count;
    for (uint32_t id = nodes[parent].first_child; id; id = nodes[id].next_sibling)
        if (nodes[id].total >= writer->least_weight)
            vector_push(&writer->pending, (struct pending){id, writer->rails.count, EARLIER_CHILD});
    size_t count = writer->pending.count - first;
    if (count) {
        struct pending *children = &writer->pending.items[first];
        qsort_r(children, count, sizeof *children, compare_pending, (void *)writer->tree);
        children[0].position = count == 1 ? ONLY_CHILD : LAST_CHILD;
    }
    return count;
}

// Returns the columns used. Where there are too many levels, the outer ones are left out.
static size_t write_rails(const struct writer *writer, enum position position)
{
    size_t count = writer->rails.count;
    size_t shown = MIN(count, terminal_room(writer->terminal, FIGURES_WIDTH) / 2 / BRANCH_WIDTH);
    for (size_t level = count - shown; level < count; level++) {
        bool goes_on = writer->rails.items[level];
        const char *rail = goes_on ? "│  " : "   ";
        if (level + 1 == count && position != ONLY_CHILD)
            rail = goes_on ? "├─ " : "└─ ";
        fputs(level && level == count - shown ? "…  " : rail, writer->terminal->stream);
    }
    return shown * BRANCH_WIDTH;
}

static void write_next(struct writer *writer)
{
    static const struct {
        const char *note;
        enum terminal_style style;
    } looks[TREE_RUNNABLE + 1] = {
        [TREE_PROCESS] = {.style = TERMINAL_BOLD},  [TREE_THREAD] = {.style = TERMINAL_BOLD},
        [TREE_TRUNCATED] = {.style = TERMINAL_RED}, [TREE_INLINED] = {.note = " (inlined)"},
        [TREE_JIT] = {.style = TERMINAL_GREEN},     [TREE_KERNEL] = {" (kernel)", TERMINAL_YELLOW},
        [TREE_SLEEPING] = {.style = TERMINAL_BLUE}, [TREE_RUNNABLE] = {.style = TERMINAL_BLUE},
    };
    const struct tree *tree = writer->tree;
    const struct terminal *terminal = writer->terminal;
    const struct tree_node *nodes = tree->nodes.items;
    struct pending next = writer->pending.items[--writer->pending.count];
    writer->rails.count = next.level;
    if (next.position != ONLY_CHILD)
        vector_push(&writer->rails, next.position == EARLIER_CHILD);

    uint32_t label = nodes[next.node].label, depth = 1;
    uint64_t self = nodes[next.node].self;
    for (uint32_t id = next.node;
         push_children(writer, id) == 1 && nodes[vector_last(&writer->pending).node].label == label;
         depth++) {
        id = writer->pending.items[--writer->pending.count].node;
        self += tree->is_inverted ? 0 : nodes[id].self;
    }

    enum tree_kind kind = tree->labels.items[label].kind;
    CLEANUP(buffer_deinit) struct buffer note = {0};
    buffer_append_text(&note, looks[kind].note ? looks[kind].note : "");
    if (depth > 1)
        buffer_append_format(&note, " (%s deep)", text_count(depth).text);
    fprintf(terminal->stream, "%8s%8s  %s", self ? text_percent(self, nodes[0].total).text : "",
            text_percent(nodes[next.node].total, nodes[0].total).text,
            terminal_style(terminal, TERMINAL_DIM));
    size_t used = FIGURES_WIDTH + write_rails(writer, next.position) + note.size;
    fputs(terminal_style(terminal, looks[kind].style), terminal->stream);
    abbreviation_write(terminal, tree_label_name(tree, label), terminal_room(terminal, used));
    fprintf(terminal->stream, "%s%s%s\n", terminal_style(terminal, TERMINAL_DIM),
            buffer_text(&note), terminal_style(terminal, TERMINAL_PLAIN));
}

void tree_text_write(const struct tree *tree, double least_share, const struct terminal *terminal)
{
    const struct tree_node *nodes = tree->nodes.items;
    uint64_t whole = nodes[tree->is_inverted ? nodes[0].first_child : 0].total;
    struct writer writer = {tree, terminal, .least_weight = least_share * whole};
    fprintf(terminal->stream, "%s%8s%8s  %s%s\n", terminal_style(terminal, TERMINAL_BOLD), "Self",
            "Total", tree->is_inverted ? "Called by" : "Calls",
            terminal_style(terminal, TERMINAL_PLAIN));
    push_children(&writer, 0);
    while (writer.pending.count)
        write_next(&writer);
    vector_deinit(&writer.pending);
    vector_deinit(&writer.rails);
}
