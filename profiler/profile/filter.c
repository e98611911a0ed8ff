#include "profile/filter.h"

#include <fnmatch.h>
#include <regex.h>

#include "base/text.h"
#include "profile/outline.h"

enum {
    FOCUSED = 1,
    IGNORED = 2,
    KNOWN = 4,
};

struct matcher {
    const struct filter_patterns *patterns;
    regex_t expressions[FILTER_MAX_PATTERNS];
    bool is_expression[FILTER_MAX_PATTERNS];
};

struct sieve {
    struct profile *profile;
    const struct filter *filter;
    uint32_t first_thread;
    struct matcher focus, ignore;
    VECTOR(uint8_t) string_marks;
    uint8_t *stack_marks;
};

static bool is_bracketed_name(const char *pattern)
{
    const char *close = strchr(pattern, ']');
    return pattern[0] == '[' && close && !close[1];
}

bool filter_check_pattern(const char *pattern, struct error *error)
{
    if (is_bracketed_name(pattern))
        return true;
    regex_t expression;
    int failure = regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB);
    if (!failure) {
        regfree(&expression);
        return true;
    }
    char cause[128];
    regerror(failure, &expression, cause, sizeof cause);
    error_set(error, "'%s' is not a regular expression: %s", pattern, cause);
    return error_suggest(error,
                         "put a backslash before each of ( [ { * + ? that is part of a name");
}

static void matcher_init(struct matcher *matcher, const struct filter_patterns *patterns)
{
    matcher->patterns = patterns;
    for (size_t i = 0; i < patterns->count; i++)
        matcher->is_expression[i] =
            !is_bracketed_name(patterns->items[i]) &&
            regcomp(&matcher->expressions[i], patterns->items[i], REG_EXTENDED | REG_NOSUB) == 0;
}

static void matcher_deinit(struct matcher *matcher)
{
    for (size_t i = 0; i < matcher->patterns->count; i++)
        if (matcher->is_expression[i])
            regfree(&matcher->expressions[i]);
}

// A name pasted from a report, or a part of one, matches whatever it would mean as an expression.
static bool matcher_accepts(const struct matcher *matcher, const char *name)
{
    for (size_t i = 0; i < matcher->patterns->count; i++)
        if (strstr(name, matcher->patterns->items[i]) ||
            (matcher->is_expression[i] && regexec(&matcher->expressions[i], name, 0, NULL, 0) == 0))
            return true;
    return false;
}

static uint8_t mark_string(struct sieve *sieve, uint32_t string)
{
    if (!string)
        return 0;
    if (string >= sieve->string_marks.count)
        vector_resize(&sieve->string_marks, string + 1);
    uint8_t *marks = &sieve->string_marks.items[string];
    if (!*marks) {
        const char *name = profile_string(sieve->profile, string);
        *marks = KNOWN | (matcher_accepts(&sieve->focus, name) ? FOCUSED : 0) |
                 (matcher_accepts(&sieve->ignore, name) ? IGNORED : 0);
    }
    return *marks;
}

static uint8_t mark_text(struct sieve *sieve, const char *text)
{
    return mark_string(sieve, profile_add_string(sieve->profile, text));
}

static void mark_stacks(struct sieve *sieve)
{
    const struct profile *profile = sieve->profile;
    sieve->stack_marks = must_allocate(profile->stacks.count, sizeof *sieve->stack_marks);
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        uint8_t marks = sieve->stack_marks[stack->caller];
        for (uint32_t place = profile->frames.items[stack->frame].place; place;
             place = profile->places.items[place].caller) {
            const struct profile_function *function =
                &profile->functions.items[profile->places.items[place].function];
            marks |= mark_string(sieve, function->name) | mark_string(sieve, function->whole_name);
        }
        sieve->stack_marks[id] = marks;
    }
}

static bool accepts_task(const struct filter_patterns *patterns, uint32_t id, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        uint64_t number;
        if ((text_parse_count(pattern, &number) && number == id) || !strcmp(pattern, name) ||
            fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return !patterns->count;
}

static bool keep_sample(void *context, const struct profile_sample *sample)
{
    struct sieve *sieve = context;
    const struct profile *profile = sieve->profile;
    const struct filter *filter = sieve->filter;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    if (sample->thread < sieve->first_thread)
        return true;
    if (filter->state && (filter->state == FILTER_RUNNING) != (sample->state == PROFILE_RUNNING))
        return false;
    if (!accepts_task(&filter->threads, thread->tid, profile_string(profile, thread->name)) ||
        !accepts_task(&filter->processes, thread->pid,
                      profile_string(profile, thread->process_name)))
        return false;
    if (!sieve->stack_marks)
        return true;

    uint8_t marks = sieve->stack_marks[sample->stack];
    marks |= mark_text(sieve, outline_root(profile, sample->thread));
    marks |= mark_text(sieve, outline_truncation(sample));
    marks |= mark_text(sieve, outline_state(sample->state));
    return !(marks & IGNORED) && (!filter->focus.count || (marks & FOCUSED));
}

static void drop_samples(struct profile *profile, uint32_t first_thread,
                         const struct filter *filter)
{
    struct sieve sieve = {.profile = profile, .filter = filter, .first_thread = first_thread};
    matcher_init(&sieve.focus, &filter->focus);
    matcher_init(&sieve.ignore, &filter->ignore);
    if (filter->focus.count || filter->ignore.count)
        mark_stacks(&sieve);
    profile_filter_samples(profile, keep_sample, &sieve);
    free(sieve.stack_marks);
    vector_deinit(&sieve.string_marks);
    matcher_deinit(&sieve.focus);
    matcher_deinit(&sieve.ignore);
}

static void hide_frames(struct profile *profile, uint32_t first_thread,
                        const struct tree_options *hidden)
{
    size_t count = profile->stacks.count;
    AUTO_FREE uint32_t *shown = must_allocate(count, sizeof *shown);
    for (uint32_t id = 1; id < count; id++) {
        struct profile_stack stack = profile->stacks.items[id];
        struct profile_frame frame = profile->frames.items[stack.frame];
        shown[id] = shown[stack.caller];
        if (hidden->no_kernel && profile->objects.items[frame.object].kind == PROFILE_KERNEL)
            continue;
        while (hidden->no_inlined && profile->places.items[frame.place].caller)
            frame.place = profile->places.items[frame.place].caller;
        shown[id] = profile_add_stack(profile, shown[id], profile_add_frame(profile, frame));
    }
    vector_for_each (sample, &profile->samples)
        if (sample->thread >= first_thread)
            sample->stack = shown[sample->stack];
    profile_coarsen(profile, profile->time_step); // merges the samples that are now equal
}

void filter_apply(struct profile *profile, uint32_t first_thread, const struct filter *filter,
                  const struct tree_options *hidden)
{
    if (filter->focus.count || filter->ignore.count || filter->threads.count ||
        filter->processes.count || filter->state)
        drop_samples(profile, first_thread, filter);
    if (hidden->no_kernel || hidden->no_inlined)
        hide_frames(profile, first_thread, hidden);
}
