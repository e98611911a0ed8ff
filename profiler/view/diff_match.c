#include "view/diff_match.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/tier.h"

// An address means nothing in another build, so all of a rebuilt binary's nameless code is one.
static void merge_nameless(struct profile *profile)
{
    CLEANUP(map_deinit) struct map builds = {0}; // file name -> its build ID, or `several`
    const uint64_t several = UINT64_MAX;
    AUTO_FREE uint32_t *names = must_allocate(profile->objects.count, sizeof *names);
    for (size_t id = 1; id < profile->objects.count; id++) {
        const struct profile_object *object = &profile->objects.items[id];
        if (object->kind != PROFILE_NATIVE || !object->build_id)
            continue;
        AUTO_FREE char *name =
            must_format("[%s]", text_base_name(profile_string(profile, object->path)));
        names[id] = profile_add_string(profile, name);
        uint64_t known = map_get(&builds, names[id]);
        map_put(&builds, names[id],
                known && known != object->build_id ? several : object->build_id);
    }
    vector_for_each (function, &profile->functions)
        if (function->is_unnamed && map_get(&builds, names[function->object]) == several)
            function->name = names[function->object];
}

// The busiest program that ran on one side only, as a string; or 0.
static uint32_t find_unmatched_program(const struct diff *diff, int side)
{
    const struct profile *profile = diff->profile;
    AUTO_FREE uint64_t *weights = must_allocate(profile->strings.count, sizeof *weights);
    const struct diff_side *own = &diff->sides[side], *other = &diff->sides[!side];
    const struct profile_sample *samples = profile->samples.items;
    for (size_t i = own->first_sample; i < own->end_sample; i++)
        weights[profile->threads.items[samples[i].thread].process_name] += samples[i].weight;
    for (size_t i = other->first_sample; i < other->end_sample; i++)
        weights[profile->threads.items[samples[i].thread].process_name] = 0;

    uint32_t busiest = 0;
    for (uint32_t name = 1; name < profile->strings.count; name++)
        if (weights[name] > weights[busiest])
            busiest = name;
    return weights[busiest] > own->weight / 2 ? busiest : 0;
}

// Treats ./old and ./new as one program.
static void match_tasks(struct diff *diff)
{
    struct profile *profile = diff->profile;
    uint32_t before = find_unmatched_program(diff, DIFF_BEFORE);
    uint32_t after = find_unmatched_program(diff, DIFF_AFTER);
    AUTO_FREE char *text =
        must_format("%s → %s", profile_string(profile, before), profile_string(profile, after));
    uint32_t both = before && after ? profile_add_string(profile, text) : 0;
    vector_for_each (thread, &profile->threads) {
        thread->pid = thread->tid = 0;
        if (both && (thread->process_name == before || thread->process_name == after)) {
            if (thread->name == thread->process_name)
                thread->name = both;
            thread->process_name = both;
        }
    }
}

// A JIT function's name that only one run has, such as "JS:parse /new/lib/a.js:3:15".
struct located_name {
    uint32_t name;
    uint32_t key; // string: without directory and position, "JS:parse a.js"
    int side;
    const char *directory, *file; // within the name; the one ends where the other starts
    uint64_t position;            // the line, and then the column
    bool is_paired;
};

typedef VECTOR(struct located_name) located_names;

static struct located_name locate(struct profile *profile, uint32_t name, int side)
{
    const char *text = profile_string(profile, name), *end = text + strlen(text);
    struct located_name located = {.name = name, .side = side};
    for (int i = 0; i < 2; i++) {
        const char *colon = memrchr(text, ':', end - text);
        if (!colon || colon + 1 == end || colon + 1 + strspn(colon + 1, "0123456789") != end)
            break;
        located.position = map_key_pair(strtoul(colon + 1, NULL, 10), located.position >> 32);
        end = colon;
    }
    located.directory = located.file = text;
    const char *slash = memchr(text, '/', end - text);
    if (slash) {
        for (located.directory = slash;
             located.directory > text && !strchr(" :", located.directory[-1]);)
            located.directory--;
        located.file = text_base_name(text);
    }
    AUTO_FREE char *key = must_format("%.*s%.*s", (int)(located.directory - text), text,
                                      (int)(end - located.file), located.file);
    located.key = profile_add_string(profile, key);
    return located;
}

// For each string, a bit for each side that sampled a JIT function of that name.
static uint8_t *find_sides_of_names(const struct diff *diff)
{
    const struct profile *profile = diff->profile;
    AUTO_FREE uint8_t *stacks = must_allocate(profile->stacks.count, sizeof *stacks);
    for (size_t i = 0; i < profile->samples.count; i++)
        stacks[profile->samples.items[i].stack] |= 1 << (i >= diff->sides[DIFF_AFTER].first_sample);
    uint8_t *names = must_allocate(profile->strings.count, sizeof *names);
    for (size_t id = profile->stacks.count - 1; id; id--) {
        const struct profile_frame *frame = &profile->frames.items[profile->stacks.items[id].frame];
        stacks[profile->stacks.items[id].caller] |= stacks[id];
        if (profile->objects.items[frame->object].kind != PROFILE_JIT)
            continue;
        for (uint32_t place = frame->place; place; place = profile->places.items[place].caller)
            names[profile->functions.items[profile->places.items[place].function].name] |=
                stacks[id];
    }
    return names;
}

// How many trailing directories two names have in common.
static size_t shared_directories(const struct located_name *a, const struct located_name *b)
{
    size_t count = 0;
    const char *left = a->file, *right = b->file;
    while (left > a->directory && right > b->directory && left[-1] == right[-1]) {
        left--;
        right--;
        count += (left == a->directory || left[-1] == '/') &&
                 (right == b->directory || right[-1] == '/');
    }
    return count;
}

// Among the unpaired names of one side, those whose directory is most like that of `name`.
struct candidates {
    struct located_name *first, *at_same_position;
    size_t count;
};

static struct candidates find_candidates(struct located_name *group, size_t count, int side,
                                         const struct located_name *name)
{
    struct candidates best = {0};
    size_t most = 0;
    for (struct located_name *other = group; other < group + count; other++) {
        if (other->side != side || other->is_paired)
            continue;
        size_t shared = shared_directories(name, other);
        if (shared > most)
            best = (struct candidates){0};
        if (shared < most)
            continue;
        most = shared;
        best.first = best.first ?: other;
        best.count++;
        if (other->position == name->position)
            best.at_same_position = other;
    }
    return best;
}

// The group's names have one key, and are in order of position. Several functions of one name in a
// file, as anonymous ones are, pair up in order if both runs have as many. Otherwise only those
// that did not move can be told apart.
static void pair_names(struct located_name *group, size_t count, struct map *renames)
{
    for (struct located_name *old = group; old < group + count; old++) {
        if (old->side != DIFF_BEFORE)
            continue;
        struct candidates after = find_candidates(group, count, DIFF_AFTER, old);
        if (!after.count)
            return;
        struct candidates before = find_candidates(group, count, DIFF_BEFORE, after.first);
        bool is_in_order = before.first == old && before.count == after.count;
        struct located_name *new = is_in_order ? after.first : after.at_same_position;
        if (new) {
            old->is_paired = new->is_paired = true;
            map_put(renames, old->name, new->name);
        }
    }
}

static int compare_located(const void *a, const void *b)
{
    const struct located_name *left = a, *right = b;
    return COMPARE(left->key, right->key)
               ?: COMPARE(left->position, right->position) ?: COMPARE(left->name, right->name);
}

// A function that moved within its file, or with its checkout, takes the name that it has after.
static void match_moved(struct diff *diff)
{
    struct profile *profile = diff->profile;
    AUTO_FREE uint8_t *sides = find_sides_of_names(diff);
    located_names names = {0};
    for (uint32_t name = 1, count = profile->strings.count; name < count; name++)
        for (int side = 0; side < DIFF_SIDES; side++)
            if (sides[name] == 1 << side)
                vector_push(&names, locate(profile, name, side));
    vector_sort(&names, compare_located);

    CLEANUP(map_deinit) struct map renames = {0};
    for (size_t first = 0, end; first < names.count; first = end) {
        for (end = first; end < names.count && names.items[end].key == names.items[first].key;)
            end++;
        pair_names(names.items + first, end - first, &renames);
    }
    vector_for_each (function, &profile->functions)
        if (profile->objects.items[function->object].kind == PROFILE_JIT)
            function->name = map_get(&renames, function->name) ?: function->name;
    vector_deinit(&names);
}

void diff_unify_names(struct diff *diff)
{
    tier_merge_names(diff->profile);
    match_moved(diff);
    merge_nameless(diff->profile);
    match_tasks(diff);
}
