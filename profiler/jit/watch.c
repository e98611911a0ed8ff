#include "jit/watch.h"

struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, bool is_rate_low,
                                   struct error *error)
{
    struct jit_tracker *tracker = jit_tracker_create(is_rate_low, error);
    if (!tracker)
        return NULL;
    struct jit_watch *watch = must_allocate(1, sizeof *watch);
    watch->leaves_runtimes_alone = leaves_runtimes_alone;
    watch->tracker = tracker;
    return watch;
}

void jit_watch_destroy(struct jit_watch *watch)
{
    if (!watch)
        return;
    jit_tracker_destroy(watch->tracker);
    jit_notes_clear(&watch->notes);
    free(watch);
}

void jit_notes_clear(struct jit_notes *notes)
{
    array_for_each (refusal, notes->refusals)
        free(*refusal);
    *notes = (struct jit_notes){0};
}

void jit_notes_refuse(struct jit_notes *notes, const char *path, const char *reason)
{
    if (notes->refusal_count < JIT_MAX_REFUSALS)
        notes->refusals[notes->refusal_count] = must_format("%s was not used: %s.", path, reason);
    notes->refusal_count++;
}

void jit_notes_tell(const struct jit_notes *notes,
                    void (*note)(void *context, const char *text, bool is_warning), void *context)
{
    if (notes->has_asked_jvm)
        note(context, "The JVM was asked for names through its attach mechanism.", false);

    array_for_each (refusal, notes->refusals)
        if (*refusal)
            note(context, *refusal, true);
    if (notes->refusal_count > JIT_MAX_REFUSALS) {
        AUTO_FREE char *text = must_format("%zu more files of JIT names were not used.",
                                           notes->refusal_count - JIT_MAX_REFUSALS);
        note(context, text, true);
    }

    for (enum runtime_id runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        AUTO_FREE char *text =
            notes->unnamed & RUNTIME_BIT(runtime) ? runtime_advice(runtime) : NULL;
        if (text)
            note(context, text, true);
    }
}
