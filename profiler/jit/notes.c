#include "jit/notes.h"

void jit_notes_deinit(struct jit_notes *notes)
{
    array_for_each (refusal, notes->refusals)
        free(*refusal);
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
    if (notes->jvm_options) {
        AUTO_FREE char *text =
            must_format("Names were turned on for the JVM with %s.", notes->jvm_options);
        note(context, text, false);
    }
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
