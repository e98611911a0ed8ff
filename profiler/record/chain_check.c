#include "record/chain_check.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/text.h"

// Frames are counted from the leaf. Where main is can be told only later, by names.
struct chain_check_sample {
    uint16_t depth;
    uint16_t agreeing;  // leading frames that the chain has too
    uint16_t evidenced; // leading frames that the walk found without frame pointers
    uint16_t culprit_count;
    enum chain_check_verdict failure; // should the chain part from the walk before main
    bool is_complete;
    bool reaches_start; // the chain agrees all the way into the C library's start code
};

void chain_check_deinit(struct chain_check *chain_check)
{
    vector_deinit(&chain_check->functions);
    vector_deinit(&chain_check->objects);
    vector_deinit(&chain_check->samples);
    vector_deinit(&chain_check->culprits);
}

static enum chain_check_verdict classify_failure(const struct recorder_walks *walks,
                                                 size_t agreeing)
{
    if (agreeing == walks->chain.user_depth)
        return walks->chain.end == PROFILE_END_TOO_DEEP ? CHAIN_TOO_DEEP : CHAIN_STOPS;
    for (size_t i = agreeing; i < walks->stack.user_depth; i++)
        if (walks->stack.user_frames[i].pc == walks->chain.user_frames[agreeing].pc)
            return CHAIN_SKIPS;
    return CHAIN_STOPS;
}

void chain_check_add_sample(void *context, const struct recorder_walks *walks)
{
    struct chain_check *chain_check = context;
    const struct unwind_frame *frames = walks->stack.user_frames;
    struct chain_check_sample sample = {
        .depth = walks->stack.user_depth,
        .is_complete = walks->stack.end == PROFILE_END_ROOT,
    };
    while (sample.agreeing < MIN(sample.depth, walks->chain.user_depth) &&
           frames[sample.agreeing].pc == walks->chain.user_frames[sample.agreeing].pc)
        sample.agreeing++;
    while (sample.evidenced < sample.depth &&
           frames[sample.evidenced].method != UNWIND_BY_FRAME_POINTER &&
           frames[sample.evidenced].method != UNWIND_BY_CHAIN)
        sample.evidenced++;
    sample.reaches_start = walks->chain.end == PROFILE_END_ROOT &&
                           sample.agreeing == walks->chain.user_depth && sample.agreeing > 1;
    sample.failure = classify_failure(walks, sample.agreeing);

    // The last frame that the chain got right is the one that failed to lead on to its caller.
    for (size_t i = sample.agreeing; i > 0 && i < sample.depth; i++) {
        if (i == sample.agreeing || walks->lacks_record[i - 1]) {
            vector_push(&chain_check->culprits, i - 1);
            sample.culprit_count++;
        }
    }
    vector_push(&chain_check->samples, sample);
}

// The function that holds a frame's code, whatever was inlined into it.
static uint32_t function_of(const struct profile *profile, uint32_t frame)
{
    const struct profile_place *place = &profile->places.items[profile->frames.items[frame].place];
    while (place->caller)
        place = &profile->places.items[place->caller];
    return place->function;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool is_start_code(const struct profile *profile, uint32_t id)
{
    static const char *const libraries[] = {"libc.so", "libc-", "libpthread", "ld-musl", NULL};
    static const char *const names[] = {"__libc_start", "libc_start", "start_thread", NULL};
    const struct profile_function *function = &profile->functions.items[id];
    const char *path = profile_string(profile, profile->objects.items[function->object].path);
    return starts_with_any(text_base_name(path), libraries) ||
           starts_with_any(profile_string(profile, function->name), names);
}

// The index of main or the start routine: the outermost frame that is neither the entry point nor
// the C library's. `functions` is leaf first.
static size_t find_goal(const struct profile *profile, const uint32_t *functions, size_t depth)
{
    size_t goal = depth > 1 ? depth - 2 : 0;
    while (goal && is_start_code(profile, functions[goal]))
        goal--;
    return goal;
}

struct tally {
    struct map indexes;  // into the ranking, from 1
    struct map last_use; // the sample that last counted each, so that recursion counts once
};

static void count_breaker(chain_check_ranking *ranking, struct tally *tally, uint64_t key,
                          struct chain_breaker breaker, uint64_t sample_number)
{
    if (map_get(&tally->last_use, key) == sample_number)
        return;
    map_put(&tally->last_use, key, sample_number);
    if (!map_get(&tally->indexes, key)) {
        vector_push(ranking, (struct chain_breaker){breaker.function, breaker.object,
                                                    breaker.is_generated, 0, 0});
        map_put(&tally->indexes, key, ranking->count);
    }
    struct chain_breaker *counted = &ranking->items[map_get(&tally->indexes, key) - 1];
    counted->samples++;
    counted->first += breaker.first;
}

static void blame(struct chain_check *chain_check, const struct profile *profile,
                  struct tally tallies[2], uint32_t id, bool is_first, uint64_t sample_number)
{
    const struct profile_function *function = &profile->functions.items[id];
    const struct profile_object *object = &profile->objects.items[function->object];
    bool is_generated = object->kind == PROFILE_JIT;
    struct chain_breaker breaker = {
        .object = is_generated ? "generated code" : profile_string(profile, object->path),
        .is_generated = is_generated,
        .first = is_first,
    };
    uint32_t object_key = is_generated ? UINT32_MAX : object->path;
    count_breaker(&chain_check->objects, &tallies[0], object_key, breaker, sample_number);
    breaker.function = profile_string(profile, function->name);
    count_breaker(&chain_check->functions, &tallies[1], map_key_pair(object_key, function->name),
                  breaker, sample_number);
}

static int compare_breakers(const void *a, const void *b)
{
    const struct chain_breaker *left = a, *right = b;
    // One that is first to break the chain hides those beyond it, so it is the one to mend first.
    return COMPARE(right->samples + right->first, left->samples + left->first);
}

void chain_check_conclude(struct chain_check *chain_check, const struct profile *profile)
{
    struct tally tallies[2] = {0};
    AUTO_FREE uint32_t *functions = must_allocate(PROFILE_MAX_DEPTH, sizeof *functions);
    const uint16_t *culprits = chain_check->culprits.items;
    for (size_t i = 0; i < MIN(chain_check->samples.count, profile->samples.count); i++) {
        const struct chain_check_sample *sample = &chain_check->samples.items[i];
        size_t depth = 0;
        for (uint32_t stack = profile->samples.items[i].stack; stack;
             stack = profile->stacks.items[stack].caller) {
            const struct profile_frame *frame =
                &profile->frames.items[profile->stacks.items[stack].frame];
            if (profile->objects.items[frame->object].kind != PROFILE_KERNEL)
                functions[depth++] = function_of(profile, profile->stacks.items[stack].frame);
        }
        if (!depth)
            continue;

        size_t goal = sample->is_complete ? find_goal(profile, functions, depth) : depth - 1;
        if (sample->reaches_start) // which names cannot show in a stripped, static program
            goal = MIN(goal, sample->agreeing - 2U);
        enum chain_check_verdict verdict = sample->agreeing > goal ? CHAIN_RIGHT : sample->failure;
        bool is_evidence = sample->is_complete && sample->evidenced > goal;
        chain_check->verdicts[is_evidence ? verdict : CHAIN_NO_EVIDENCE]++;
        chain_check->judged += is_evidence;
        for (size_t j = 0; j < sample->culprit_count; j++, culprits++)
            if (*culprits < goal && verdict != CHAIN_TOO_DEEP)
                blame(chain_check, profile, tallies, functions[*culprits], j == 0, i + 1);
    }
    array_for_each (tally, tallies) {
        map_deinit(&tally->indexes);
        map_deinit(&tally->last_use);
    }
    vector_sort(&chain_check->functions, compare_breakers);
    vector_sort(&chain_check->objects, compare_breakers);
}
