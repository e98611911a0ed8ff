#include "view/ranking.h"

#include <stddef.h>

#include "base/text.h"
#include "profile/outline.h"

// Samples that rank alike.
struct bundle {
    uint32_t stack, root_thread;
    uint16_t state, is_truncated;
    uint64_t weight;
};

struct step {
    uint32_t row;
    bool is_wanted; // it is the function whose callers or callees are asked for
};

struct ranker {
    struct profile *profile;
    const struct ranking_request *request;
    TABLE(struct ranking_row) rows;
    uint32_t *place_rows;
    VECTOR(struct step) steps; // of one stack, leaf first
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

static const char *object_name(const struct profile *profile, const struct profile_object *object)
{
    static const char *const stand_ins[] = {
        [PROFILE_NATIVE] = "", [PROFILE_JIT] = "[jit]", [PROFILE_KERNEL] = "[kernel]"};
    if (!object->path || object->kind == PROFILE_JIT)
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
        .detail = profile_add_string(profile, object_name(profile, object)),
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

static void push_place(struct ranker *ranker, uint32_t id)
{
    const struct profile_place *place = &ranker->profile->places.items[id];
    uint32_t row = ranker->place_rows[id];
    if (!row) {
        row = ranker->place_rows[id] = add_place_row(ranker, place);
        bool is_inlined = place->caller && ranker->request->key == RANKING_FUNCTION;
        ranker->rows.items[row].is_inlined |= is_inlined;
        ranker->rows.items[row].is_called |= !is_inlined;
    }
    const struct profile_function *function = &ranker->profile->functions.items[place->function];
    uint32_t wanted = ranker->request->function;
    vector_push(&ranker->steps, (struct step){row, wanted && (function->name == wanted ||
                                                              function->whole_name == wanted)});
}

static void push_name(struct ranker *ranker, const char *text)
{
    if (!text)
        return;
    uint32_t name = profile_add_string(ranker->profile, text);
    uint32_t row = add_row(ranker, (struct ranking_row){.name = name});
    ranker->rows.items[row].is_called = true;
    vector_push(&ranker->steps, (struct step){row, name == ranker->request->function});
}

static void list_steps(struct ranker *ranker, const struct bundle *bundle)
{
    const struct profile *profile = ranker->profile;
    ranker->steps.count = 0;
    push_name(ranker, outline_state(bundle->state));
    for (uint32_t stack = bundle->stack; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        for (uint32_t place = frame->place; place; place = profile->places.items[place].caller)
            push_place(ranker, place);
    }
    if (ranker->request->key == RANKING_FUNCTION) {
        push_name(ranker, bundle->is_truncated ? "[truncated]" : NULL);
        push_name(ranker, outline_root(profile, bundle->root_thread));
    }
    if (!ranker->steps.count)
        push_name(ranker, "[no stack]");
}

static void count_bundle(struct ranker *ranker, const struct bundle *bundle, uint32_t visit)
{
    list_steps(ranker, bundle);
    const struct step *steps = ranker->steps.items;
    enum ranking_scope scope = ranker->request->scope;
    size_t leaf = scope == RANKING_CALLERS;
    for (size_t i = leaf; i < ranker->steps.count; i++) {
        if (scope == RANKING_CALLERS && !steps[i - 1].is_wanted)
            continue;
        if (scope == RANKING_CALLEES && (i + 1 == ranker->steps.count || !steps[i + 1].is_wanted))
            continue;
        struct ranking_row *row = &ranker->rows.items[steps[i].row];
        if (row->visit == visit)
            continue;
        row->visit = visit;
        row->total += bundle->weight;
        row->self += i == leaf ? bundle->weight : 0;
        row->waiting += bundle->state != PROFILE_RUNNING ? bundle->weight : 0;
    }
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

    TABLE(struct bundle) bundles;
    table_init(&bundles);
    for (size_t i = 0; i < count; i++) {
        struct bundle bundle = {
            .stack = samples[i].stack,
            .root_thread = outline_root(profile, samples[i].thread) ? samples[i].thread : 0,
            .state = samples[i].state,
            .is_truncated = profile_is_truncated(&samples[i]),
        };
        uint32_t id = table_intern_key(&bundles, &bundle, 3 * sizeof(uint32_t));
        bundles.items[id].weight += samples[i].weight;
        ranking->whole += samples[i].weight;
    }

    struct ranker ranker = {.profile = profile, .request = request};
    ranker.place_rows = must_allocate(profile->places.count, sizeof *ranker.place_rows);
    table_init(&ranker.rows);
    for (uint32_t id = 1; id < bundles.count; id++)
        count_bundle(&ranker, &bundles.items[id], id);
    qsort_r(ranker.rows.items, ranker.rows.count, sizeof *ranker.rows.items, compare_rows, &ranker);
    vector_for_each (row, &ranker.rows)
        if (row->total)
            vector_push(&ranking->rows, *row);

    table_deinit(&bundles);
    table_deinit(&ranker.rows);
    free(ranker.place_rows);
    vector_deinit(&ranker.steps);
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
