#include "view/ranking.h"

#include <stddef.h>

#include "base/text.h"
#include "view/calls.h"

struct ranker {
    struct profile *profile;
    const struct ranking_request *request;
    TABLE(struct ranking_row) rows;
    uint32_t *place_rows;
    bool *is_runtime; // by object
};

// Lists the objects that have a function of one name: two of them, and then "...".
static uint32_t join_details(struct profile *profile, uint32_t known, uint32_t added)
{
    if (!known || !added || known == added)
        return known ? known : added;
    const char *list = profile_string(profile, known), *name = profile_string(profile, added);
    AUTO_FREE char *padded_list = must_format(", %s, ", list);
    AUTO_FREE char *padded_name = must_format(", %s, ", name);
    if (strstr(padded_list, padded_name) || text_ends_with(list, ", ..."))
        return known;
    AUTO_FREE char *longer = must_format("%s, %s", list, strstr(list, ", ") ? "..." : name);
    return profile_add_string(profile, longer);
}

static uint32_t add_row(struct ranker *ranker, struct ranking_row row)
{
    // Functions merge by name, as they do in a flame graph.
    size_t key_size = ranker->request->key == RANKING_FUNCTION
                          ? offsetof(struct ranking_row, detail)
                          : offsetof(struct ranking_row, visit);
    uint32_t id = table_intern_key(&ranker->rows, &row, key_size);
    uint32_t *detail = &ranker->rows.items[id].detail;
    *detail = join_details(ranker->profile, *detail, row.detail);
    return id;
}

// A script's object is named after its runtime. Other generated code has at most a memfd's name.
static const char *object_name(const struct ranker *ranker, uint32_t id)
{
    const struct profile *profile = ranker->profile;
    const struct profile_object *object = &profile->objects.items[id];
    static const char *const stand_ins[] = {
        [PROFILE_NATIVE] = "", [PROFILE_JIT] = "[jit]", [PROFILE_KERNEL] = "[kernel]"};
    if (!object->path || (object->kind == PROFILE_JIT && !ranker->is_runtime[id]))
        return stand_ins[object->kind];
    return text_base_name(profile_string(profile, object->path));
}

static uint32_t add_place_row(struct ranker *ranker, const struct profile_place *place)
{
    struct profile *profile = ranker->profile;
    const struct profile_function *function = &profile->functions.items[place->function];
    const struct profile_object *object = &profile->objects.items[function->object];
    bool is_whole = ranker->request->whole_names && function->whole_name;
    struct ranking_row row = {
        .name = is_whole ? function->whole_name : function->name,
        .detail = profile_add_string(profile, object_name(ranker, function->object)),
        .kind = object->kind,
    };
    if (ranker->request->key == RANKING_OBJECT) {
        row.name = row.detail ? row.detail : profile_add_string(profile, "[unknown]");
        row.detail = object->path;
    } else if (ranker->request->key == RANKING_LINE) {
        const char *file = text_base_name(profile_string(profile, place->file));
        AUTO_FREE char *line = must_format("%s:%u", file, place->line);
        row.detail = row.name;
        row.name = profile_add_string(profile, place->file && place->line ? line : "[no line]");
    }
    return add_row(ranker, row);
}

static uint32_t add_marker_row(struct ranker *ranker, uint32_t name)
{
    uint32_t row = add_row(ranker, (struct ranking_row){.name = name});
    ranker->rows.items[row].is_called = true;
    return row;
}

// 0 for a step that the table does not list.
static uint32_t row_at(struct ranker *ranker, const struct call_chain *chain,
                       const struct call_cursor *cursor)
{
    bool lists_functions = ranker->request->key == RANKING_FUNCTION;
    if (cursor->marker)
        return lists_functions || cursor->marker == chain->state
                   ? add_marker_row(ranker, cursor->marker)
                   : 0;
    uint32_t *row = &ranker->place_rows[cursor->place];
    if (!*row) {
        const struct profile_place *place = &ranker->profile->places.items[cursor->place];
        *row = add_place_row(ranker, place);
        ranker->rows.items[*row].is_inlined |= place->caller && lists_functions;
        ranker->rows.items[*row].is_called |= !place->caller || !lists_functions;
    }
    return *row;
}

// `visit` is the chain's number.
static void count_row(struct ranker *ranker, uint32_t id, const struct call_chain *chain,
                      uint32_t visit, bool is_self)
{
    struct ranking_row *row = &ranker->rows.items[id];
    if (!id || row->visit == visit)
        return;
    row->visit = visit;
    row->total += chain->weight;
    row->self += is_self ? chain->weight : 0;
    row->waiting += chain->state ? chain->weight : 0;
}

// The innermost function of a script, or else of user space; 0 if there is none.
static uint32_t find_waiter(struct ranker *ranker, const struct call_chain *chain)
{
    uint32_t found = 0;
    for (struct call_cursor cursor = call_cursor_of(chain);
         call_cursor_next(ranker->profile, &cursor);) {
        uint32_t row = cursor.marker ? 0 : row_at(ranker, chain, &cursor);
        if (row && ranker->rows.items[row].kind == PROFILE_JIT)
            return row;
        if (!found && ranker->rows.items[row].kind == PROFILE_NATIVE)
            found = row;
    }
    return found;
}

static void count_chain(struct ranker *ranker, const struct call_chain *chain, uint32_t visit)
{
    uint32_t waiter = chain->state && ranker->request->names_waits ? find_waiter(ranker, chain) : 0;
    count_row(ranker, waiter, chain, visit, true);
    bool is_leaf = !waiter;
    for (struct call_cursor cursor = call_cursor_of(chain);
         call_cursor_next(ranker->profile, &cursor);) {
        uint32_t row = row_at(ranker, chain, &cursor);
        count_row(ranker, row, chain, visit, is_leaf);
        is_leaf &= !row;
    }
    if (is_leaf)
        count_row(ranker, add_marker_row(ranker, profile_add_string(ranker->profile, "[no stack]")),
                  chain, visit, true);
}

static void count_neighbour(struct ranker *ranker, const struct call_chain *chain, uint32_t visit)
{
    struct outermost_call found;
    if (!call_chain_find(ranker->profile, chain, ranker->request->function, &found))
        return;
    if (ranker->request->scope == RANKING_CALLEES && found.distance)
        count_row(ranker, row_at(ranker, chain, &found.callee), chain, visit, found.distance == 1);
    if (ranker->request->scope == RANKING_CALLERS && call_cursor_next(ranker->profile, &found.call))
        count_row(ranker, row_at(ranker, chain, &found.call), chain, visit, found.is_running);
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct ranker *ranker = context;
    const struct ranking_row *left = a, *right = b;
    int by_self = COMPARE(right->self, left->self), by_total = COMPARE(right->total, left->total);
    int order = by_self && !(ranker->request->by_total && by_total) ? by_self : by_total;
    if (!order)
        order = strcmp(profile_string(ranker->profile, left->name),
                       profile_string(ranker->profile, right->name));
    return order ? order : COMPARE(left->detail, right->detail);
}

void ranking_init(struct ranking *ranking, struct profile *profile,
                  const struct profile_sample *samples, size_t count,
                  const struct ranking_request *request)
{
    static const char *const headings[][2] = {[RANKING_FUNCTION] = {"Function", "Object"},
                                              [RANKING_LINE] = {"Line", "Function"},
                                              [RANKING_OBJECT] = {"Object", "Path"}};
    *ranking = (struct ranking){.profile = profile,
                                .name_heading = headings[request->key][0],
                                .detail_heading = headings[request->key][1]};

    CLEANUP(call_chains_deinit) struct call_chains chains;
    call_chains_init(&chains, profile, samples, count, request->no_runtime);
    ranking->whole = chains.weight;

    struct ranker ranker = {.profile = profile, .request = request};
    ranker.place_rows = must_allocate(profile->places.count, sizeof *ranker.place_rows);
    ranker.is_runtime = must_allocate(profile->objects.count, sizeof *ranker.is_runtime);
    vector_for_each (frame, &profile->frames)
        for (uint32_t id = frame->kind == PROFILE_FRAME_SCRIPT ? frame->place : 0; id;
             id = profile->places.items[id].caller)
            ranker.is_runtime[profile->functions.items[profile->places.items[id].function].object] =
                true;
    table_init(&ranker.rows);
    for (uint32_t id = 1; id < chains.list.count; id++) {
        if (request->scope == RANKING_ALL)
            count_chain(&ranker, call_chains_visit(&chains, profile, id), id);
        else
            count_neighbour(&ranker, call_chains_visit(&chains, profile, id), id);
    }
    qsort_r(ranker.rows.items, ranker.rows.count, sizeof *ranker.rows.items, compare_rows, &ranker);
    vector_for_each (row, &ranker.rows)
        if (row->total)
            vector_push(&ranking->rows, *row);

    table_deinit(&ranker.rows);
    free(ranker.place_rows);
    free(ranker.is_runtime);
}

void ranking_deinit(struct ranking *ranking)
{
    vector_deinit(&ranking->rows);
}

size_t ranking_count_hot(const struct ranking *ranking)
{
    size_t count = 0;
    while (count < ranking->rows.count && ranking->rows.items[count].self)
        count++;
    return count;
}
