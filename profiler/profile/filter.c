#include "profile/filter.h"

#include <fnmatch.h>
#include <regex.h>

#include "base/text.h"
#include "profile/markers.h"
#include "profile/shape.h"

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

struct selection {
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

static uint8_t mark_string(struct selection *selection, uint32_t string)
{
    if (!string)
        return 0;
    if (string >= selection->string_marks.count)
        vector_resize(&selection->string_marks, string + 1);
    uint8_t *marks = &selection->string_marks.items[string];
    if (!*marks) {
        const char *name = profile_string(selection->profile, string);
        *marks = KNOWN | (matcher_accepts(&selection->focus, name) ? FOCUSED : 0) |
                 (matcher_accepts(&selection->ignore, name) ? IGNORED : 0);
    }
    return *marks;
}

static uint8_t mark_text(struct selection *selection, const char *text)
{
    return mark_string(selection, profile_add_string(selection->profile, text));
}

static void mark_stacks(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    selection->stack_marks = must_allocate(profile->stacks.count, sizeof *selection->stack_marks);
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        uint8_t marks = selection->stack_marks[stack->caller];
        for (uint32_t place = profile->frames.items[stack->frame].place; place;
             place = profile->places.items[place].caller) {
            const struct profile_function *function =
                &profile->functions.items[profile->places.items[place].function];
            marks |= mark_string(selection, function->name) |
                     mark_string(selection, function->whole_name);
        }
        selection->stack_marks[id] = marks;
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
    struct selection *selection = context;
    const struct profile *profile = selection->profile;
    const struct filter *filter = selection->filter;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    if (sample->thread < selection->first_thread)
        return true;
    if (filter->state && (filter->state == FILTER_RUNNING) != (sample->state == PROFILE_RUNNING))
        return false;
    if (!accepts_task(&filter->threads, thread->tid, profile_string(profile, thread->name)) ||
        !accepts_task(&filter->processes, thread->pid,
                      profile_string(profile, thread->process_name)))
        return false;
    if (!selection->stack_marks)
        return true;

    uint8_t marks = selection->stack_marks[sample->stack];
    marks |= mark_text(selection, marker_root(profile, sample->thread));
    marks |= mark_text(selection, marker_truncation(sample));
    marks |= mark_text(selection, marker_state(sample->state));
    return !(marks & IGNORED) && (!filter->focus.count || (marks & FOCUSED));
}

static void drop_samples(struct profile *profile, uint32_t first_thread,
                         const struct filter *filter)
{
    struct selection selection = {
        .profile = profile, .filter = filter, .first_thread = first_thread};
    matcher_init(&selection.focus, &filter->focus);
    matcher_init(&selection.ignore, &filter->ignore);
    if (filter->focus.count || filter->ignore.count)
        mark_stacks(&selection);
    profile_filter_samples(profile, keep_sample, &selection);
    free(selection.stack_marks);
    vector_deinit(&selection.string_marks);
    matcher_deinit(&selection.focus);
    matcher_deinit(&selection.ignore);
}

static bool filter_is_empty(const struct filter *filter)
{
    return !filter->focus.count && !filter->ignore.count && !filter->threads.count &&
           !filter->processes.count && !filter->state;
}

void filter_apply(struct profile *profile, uint32_t first_thread, const struct filter *filter,
                  const struct tree_options *options)
{
    if (!filter_is_empty(filter))
        drop_samples(profile, first_thread, filter);
    struct shape shape = {options->no_inlined, options->no_kernel, options->no_runtime};
    if (shape.no_inlined || shape.no_kernel || shape.no_runtime)
        shape_apply(profile, first_thread, &shape);
}
