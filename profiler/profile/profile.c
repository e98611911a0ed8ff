#include "profile/profile.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/children.h"
#include "base/hash.h"
#include "base/text.h"

struct profile_string {
    uint32_t size;
    char text[]; // and a NUL
};

static struct profile_string *new_string(const void *bytes, size_t size)
{
    struct profile_string *string = must_allocate(1, sizeof *string + size + 1);
    string->size = size;
    memcpy(string->text, bytes, size);
    return string;
}

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    vector_push(&profile->strings, new_string("", 0));
    vector_push(&profile->blobs, new_string("", 0));
    table_init(&profile->objects);
    table_init(&profile->functions);
    table_init(&profile->places);
    table_init(&profile->codes);
    table_init(&profile->frames);
    table_init(&profile->stacks);
    vector_resize(&profile->threads, 1);
}

static void free_strings(struct profile_strings *strings)
{
    vector_for_each (string, strings)
        free(*string);
    table_deinit(strings);
}

void profile_deinit(struct profile *profile)
{
    vector_deinit(&profile->labels);
    vector_deinit(&profile->notes);
    free_strings(&profile->strings);
    free_strings(&profile->blobs);
    table_deinit(&profile->objects);
    table_deinit(&profile->functions);
    table_deinit(&profile->places);
    table_deinit(&profile->codes);
    table_deinit(&profile->frames);
    table_deinit(&profile->stacks);
    vector_deinit(&profile->threads);
    vector_deinit(&profile->samples);
    free(profile->sample_index.slots);
    vector_deinit(&profile->first_samples);
    buffer_deinit(&profile->scratch);
    *profile = (struct profile){0};
}

struct string_search {
    const struct profile_strings *strings;
    const void *bytes;
    size_t size;
};

static bool string_matches(const void *context, uint32_t id)
{
    const struct string_search *search = context;
    const struct profile_string *string = search->strings->items[id];
    return string->size == search->size && !memcmp(string->text, search->bytes, search->size);
}

static uint32_t intern_string(struct profile_strings *strings, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    struct string_search search = {strings, bytes, size};
    uint32_t *id =
        table_index_claim(&strings->index, hash_bytes(bytes, size), string_matches, &search);
    if (!*id) {
        *id = strings->count;
        vector_push(strings, new_string(bytes, size));
    }
    return *id;
}

uint32_t profile_add_bytes(struct profile *profile, const void *bytes, size_t size)
{
    return intern_string(&profile->blobs, bytes, size);
}

uint32_t profile_add_text(struct profile *profile, const char *text, size_t length)
{
    struct buffer *clean = &profile->scratch;
    clean->size = 0;
    text_clean(clean, text, MIN(length, PROFILE_MAX_STRING + 1));
    if (clean->size > PROFILE_MAX_STRING) {
        clean->size = PROFILE_MAX_STRING - strlen("...");
        while ((clean->bytes[clean->size] & 0xc0) == 0x80) // inside a character
            clean->size--;
        buffer_append_text(clean, "...");
    }
    return intern_string(&profile->strings, clean->bytes, clean->size);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
    return text ? profile_add_text(profile, text, strlen(text)) : 0;
}

const char *profile_string(const struct profile *profile, uint32_t string)
{
    return profile->strings.items[string]->text;
}

const uint8_t *profile_bytes(const struct profile *profile, uint32_t bytes, size_t *size)
{
    *size = profile->blobs.items[bytes]->size;
    return (const uint8_t *)profile->blobs.items[bytes]->text;
}

uint32_t profile_add_object(struct profile *profile, struct profile_object object)
{
    return table_intern(&profile->objects, &object);
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
    if (function.whole_name == function.name)
        function.whole_name = 0;
    return table_intern(&profile->functions, &function);
}

uint32_t profile_add_place(struct profile *profile, struct profile_place place)
{
    return table_intern(&profile->places, &place);
}

uint32_t profile_add_code(struct profile *profile, struct profile_code code)
{
    return table_intern(&profile->codes, &code);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
    return table_intern(&profile->frames, &frame);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    struct profile_stack stack = {.caller = caller, .frame = frame};
    return table_intern_child(&profile->stacks, caller, &stack);
}

uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread)
{
    vector_push(&profile->threads, thread);
    return profile->threads.count - 1;
}

// The index counts samples from 1, since 0 marks its free slots. A stack's first sample stays out
// of it.
static uint32_t *claim_sample(struct profile *profile, const struct profile_sample *sample)
{
    if (sample->stack >= profile->first_samples.count)
        vector_resize(&profile->first_samples, sample->stack + (size_t)1);
    uint32_t *first = &profile->first_samples.items[sample->stack];
    if (!*first || !memcmp(&profile->samples.items[*first - 1], sample,
                           offsetof(struct profile_sample, count)))
        return first;
    return table_claim(&profile->sample_index, profile->samples.items - 1, sizeof *sample, sample,
                       offsetof(struct profile_sample, count));
}

void profile_add_sample(struct profile *profile, struct profile_sample sample)
{
    if (profile->time_step) {
        sample.time -= sample.time % profile->time_step;
        uint32_t *number = claim_sample(profile, &sample);
        if (*number) {
            profile->samples.items[*number - 1].count += sample.count;
            profile->samples.items[*number - 1].weight += sample.weight;
            return;
        }
        *number = profile->samples.count + 1;
    }
    vector_push(&profile->samples, sample);
}

void profile_filter_samples(struct profile *profile,
                            bool (*keep)(void *context, const struct profile_sample *sample),
                            void *context)
{
    free(profile->sample_index.slots);
    profile->sample_index = (struct table_index){0};
    profile->first_samples.count = 0;
    size_t count = profile->samples.count;
    profile->samples.count = 0;
    for (size_t i = 0; i < count; i++)
        if (keep(context, &profile->samples.items[i]))
            profile_add_sample(profile, profile->samples.items[i]);
}

static bool keep_all(void *context, const struct profile_sample *sample)
{
    (void)context;
    (void)sample;
    return true;
}

void profile_coarsen(struct profile *profile, uint64_t time_step)
{
    profile->time_step = time_step;
    profile_filter_samples(profile, keep_all, NULL);
}

void profile_add_label(struct profile *profile, const char *key, const char *value)
{
    struct profile_label added = {.key = profile_add_string(profile, key)};
    added.value = profile_add_string(profile, value);
    vector_for_each (label, &profile->labels)
        if (label->key == added.key && label->value == added.value)
            return;
    vector_push(&profile->labels, added);
}

void profile_add_note(struct profile *profile, const char *text, bool is_warning)
{
    struct profile_note added = {profile_add_string(profile, text), is_warning};
    vector_for_each (known, &profile->notes)
        if (known->text == added.text)
            return;
    vector_push(&profile->notes, added);
}

void profile_warn(struct profile *profile, const char *format, ...)
{
    char text[PROFILE_MAX_STRING + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    profile_add_note(profile, text, true);
}

uint32_t profile_add_nameless_place(struct profile *profile, uint32_t object, uint64_t start,
                                    uint64_t size)
{
    const struct profile_object *owner = &profile->objects.items[object];
    struct profile_function function = {.object = object, .is_unnamed = true};
    if (owner->kind == PROFILE_JIT) {
        function.name = owner->path ? owner->path : profile_add_string(profile, "[jit]");
        function.is_unnamed = !owner->path;
    } else if (owner->kind == PROFILE_KERNEL) {
        function.name = profile_add_string(profile, "[kernel]");
    } else if (!owner->path) {
        function.name = profile_add_string(profile, "[unknown]");
    } else {
        const char *file = text_base_name(profile_string(profile, owner->path));
        AUTO_FREE char *name = must_format("[%s+0x%" PRIx64 "]", file, start);
        function.name = profile_add_string(profile, name);
        function.start = start;
        function.size = size;
    }
    struct profile_place place = {.function = profile_add_function(profile, function)};
    return profile_add_place(profile, place);
}

const char *profile_unit(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    return info->event && !info->period ? profile_string(profile, info->event) : "samples";
}
