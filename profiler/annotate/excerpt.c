#include "annotate/excerpt.h"

#include <errno.h>
#include <sys/param.h>

#include "base/map.h"

enum {
    // How much is read of a function whose size is unknown, and the most that is read of any.
    USUAL_SIZE = 4 << 10,
    MAX_SIZE = 64 << 20,
};

struct frame_weight {
    uint64_t self, calls;
    size_t visit; // the last sample that counted, so that recursion counts once
};

static struct frame_weight *weigh_frames(const struct profile *profile)
{
    const struct profile_stack *stacks = profile->stacks.items;
    AUTO_FREE uint64_t *stack_weights = must_allocate(profile->stacks.count, sizeof(uint64_t));
    vector_for_each (sample, &profile->samples)
        stack_weights[sample->stack] += sample->weight;

    struct frame_weight *weights = must_allocate(profile->frames.count, sizeof *weights);
    for (uint32_t leaf = 1; leaf < profile->stacks.count; leaf++) {
        if (!stack_weights[leaf])
            continue;
        weights[stacks[leaf].frame].self += stack_weights[leaf];
        for (uint32_t stack = stacks[leaf].caller; stack; stack = stacks[stack].caller) {
            struct frame_weight *weight = &weights[stacks[stack].frame];
            weight->calls += weight->visit == leaf ? 0 : stack_weights[leaf];
            weight->visit = leaf;
        }
    }
    return weights;
}

static bool has_name(const struct profile *profile, uint32_t function, uint32_t name)
{
    return profile->functions.items[function].name == name ||
           profile->functions.items[function].whole_name == name;
}

// The function that holds the frame's code, if the name is its own or was inlined there; or 0.
static uint32_t find_holder(const struct profile *profile, uint32_t place, uint32_t name)
{
    uint32_t function = 0;
    bool is_named = false;
    for (; place; place = profile->places.items[place].caller) {
        function = profile->places.items[place].function;
        is_named |= has_name(profile, function, name);
    }
    return is_named ? function : 0;
}

static int compare_hits(const void *a, const void *b)
{
    const struct excerpt_hit *left = a, *right = b;
    return COMPARE(left->address, right->address);
}

static int compare_excerpts(const void *a, const void *b)
{
    const struct excerpt *left = a, *right = b;
    if (left->self != right->self)
        return COMPARE(right->self, left->self);
    return left->calls != right->calls ? COMPARE(right->calls, left->calls)
                                       : compare_hits(left->hits.items, right->hits.items);
}

static void add_hit(struct excerpts *excerpts, struct map *numbers, struct excerpt like,
                    struct excerpt_hit hit)
{
    uint64_t key = map_key_pair(like.function, like.code);
    if (!map_get(numbers, key)) {
        vector_push(&excerpts->list, like);
        map_put(numbers, key, excerpts->list.count);
    }
    struct excerpt *excerpt = &excerpts->list.items[map_get(numbers, key) - 1];
    vector_push(&excerpt->hits, hit);
    excerpt->self += hit.self;
    excerpt->calls += hit.calls;
}

void excerpts_init(struct excerpts *excerpts, const struct profile *profile, uint32_t name)
{
    *excerpts = (struct excerpts){0};
    vector_for_each (sample, &profile->samples)
        excerpts->whole += sample->weight;
    AUTO_FREE struct frame_weight *weights = weigh_frames(profile);
    CLEANUP(map_deinit) struct map numbers = {0};

    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        struct excerpt like = {find_holder(profile, frame->place, name), .code = frame->code,
                               .tier = frame->tier};
        if (!like.function || (!weights[id].self && !weights[id].calls))
            continue;
        if (frame->kind == PROFILE_FRAME_SCRIPT && !frame->address) // it was interpreted
            continue;
        like.is_inlined = !has_name(profile, like.function, name);
        add_hit(excerpts, &numbers, like,
                (struct excerpt_hit){frame->address, frame->place, weights[id].self,
                                     weights[id].calls});
    }
    vector_for_each (excerpt, &excerpts->list)
        vector_sort(&excerpt->hits, compare_hits);
    vector_sort(&excerpts->list, compare_excerpts);
}

void excerpts_deinit(struct excerpts *excerpts)
{
    vector_for_each (excerpt, &excerpts->list) {
        vector_deinit(&excerpt->hits);
        buffer_deinit(&excerpt->bytes);
        if (excerpt->symbols)
            symbols_destroy(excerpt->symbols);
        binary_release(excerpt->binary);
    }
    vector_deinit(&excerpts->list);
}

static bool load_generated(struct excerpt *excerpt, const struct profile *profile,
                           struct error *error)
{
    const struct profile_function *function = &profile->functions.items[excerpt->function];
    const char *name = profile_string(profile, function->name);
    if (!excerpt->code && profile->codes.count == 1) {
        error_set(error, "the recording holds no generated code, so none of %s", name);
        return error_suggest(error, "record again, without --no-code");
    }
    if (!excerpt->code)
        return error_set(error, "the code of %s was gone before it could be read", name);
    const struct profile_code *code = &profile->codes.items[excerpt->code];
    size_t size;
    const uint8_t *bytes = profile_bytes(profile, code->bytes, &size);
    buffer_append(&excerpt->bytes, bytes, size);
    excerpt->address = code->address;
    excerpt->is_whole = function->start == code->address && function->size == size;
    return true;
}

static struct binary *open_binary(const char *path, struct error *error)
{
    static const struct debug_search usual_places;
    int descriptor = file_access_open(file_access_own(), path, 0);
    struct binary *object = NULL;
    if (descriptor < 0 && errno != EINVAL)
        error_set(error, "cannot read %s: %m", path);
    else if (descriptor < 0 ||
             !(object = binary_create(descriptor, path, file_access_own(), &usual_places)))
        error_set(error, "%s is not a program or a library", path);
    return object;
}

// Without a build ID, the function must at least lie where it did.
static bool check_binary(const struct excerpt *excerpt, const struct profile *profile,
                         struct error *error)
{
    const struct profile_function *function = &profile->functions.items[excerpt->function];
    const char *recorded =
        profile_string(profile, profile->objects.items[function->object].build_id);
    AUTO_FREE char *present = binary_build_id_text(excerpt->binary);
    if (strcmp(recorded, present) != 0)
        return error_set(error, "%s is not the binary that was sampled: its build ID is %s, not %s",
                         excerpt->binary->path, *present ? present : "missing",
                         *recorded ? recorded : "missing");
    struct symbol symbol;
    if (!*recorded && !function->is_unnamed &&
        !(symbols_find(excerpt->symbols, function->start, &symbol) &&
          symbol.start == function->start && symbol.size == function->size))
        return error_set(error, "%s is not the binary that was sampled: %s has moved in it",
                         excerpt->binary->path, profile_string(profile, function->name));
    return true;
}

static bool load_native(struct excerpt *excerpt, const struct profile *profile, const char *path,
                        struct error *error)
{
    excerpt->binary = open_binary(path, error);
    if (excerpt->binary)
        excerpt->symbols = symbols_create(excerpt->binary);
    if (!excerpt->binary || !check_binary(excerpt, profile, error))
        return error_suggest(error, "name a copy of the sampled binary with --binary FILE");

    const struct profile_function *function = &profile->functions.items[excerpt->function];
    size_t size = function->size ? MIN(function->size, MAX_SIZE) : USUAL_SIZE;
    excerpt->address = function->start;
    excerpt->is_whole = function->size;
    excerpt->bytes.size = binary_read_code(excerpt->binary, function->start,
                                           buffer_reserve(&excerpt->bytes, size), size);
    return excerpt->bytes.size || error_set(error, "%s holds no code for %s", path,
                                            profile_string(profile, function->name));
}

bool excerpt_load(struct excerpt *excerpt, const struct profile *profile, const char *binary,
                  struct error *error)
{
    const struct profile_function *function = &profile->functions.items[excerpt->function];
    const struct profile_object *object = &profile->objects.items[function->object];
    const char *name = profile_string(profile, function->name);
    const char *path = binary ? binary : profile_string(profile, object->path);
    if (object->kind == PROFILE_JIT)
        return load_generated(excerpt, profile, error);
    if (object->kind == PROFILE_KERNEL || path[0] == '[')
        return error_set(error, "%s is the kernel's code, which is in no file that can be read",
                         name);
    if (!object->path || !function->start)
        return error_set(error, "%s lies in no known binary", name);
    return load_native(excerpt, profile, path, error);
}
