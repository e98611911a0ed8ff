#include "profile/tier.h"

#include "base/text.h"

struct tier_mark {
    const char *mark, *tier;
};

// V8 writes a tag, then one mark for the tier. An apostrophe after the mark means code specialised
// to one closure.
static const struct tier_mark v8_marks[] = {
    {"~", "interpreted"}, {"^", "baseline"}, {"+", "Maglev"}, {"*", "TurboFan"}};

// .NET's tiers, and then those of WebAssembly in V8.
static const struct tier_mark endings[] = {
    {"[PreJIT]", "PreJIT"},
    {"[MinOptJitted]", "MinOptJitted"},
    {"[Optimized]", "Optimized"},
    {"[QuickJitted]", "QuickJitted"},
    {"[OptimizedTier1]", "OptimizedTier1"},
    {"[OptimizedTier1OSR]", "OptimizedTier1OSR"},
    {"[InstrumentedTier]", "InstrumentedTier"},
    {"[InstrumentedTierOptimized]", "InstrumentedTierOptimized"},
    {"-liftoff", "Liftoff"},
    {"-turbofan", "TurboFan"},
};

// What follows the tag, or null if the name is not V8's.
static const char *skip_v8_tag(const char *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};
    array_for_each (tag, tags)
        if (text_starts_with(name, *tag))
            return name + strlen(*tag);
    return NULL;
}

static const char *skip_v8_tier(struct buffer *out, const char *name)
{
    const char *rest = skip_v8_tag(name);
    if (!rest)
        return name;
    buffer_append_text(out, "JS:");
    return rest + strspn(rest, "~^+*'");
}

static size_t length_without_tier(const char *name)
{
    array_for_each (ending, endings)
        if (text_ends_with(name, ending->mark))
            return strlen(name) - strlen(ending->mark);
    return strlen(name);
}

// The JVM names a hidden class by its address, and numbers lambdas in order of first use.
static size_t jvm_address_length(const char *text)
{
    size_t serial = *text == '$' ? 1 + strspn(text + 1, "0123456789") : 0;
    if (!text_starts_with(text + serial, "/0x"))
        return 0;
    size_t digits = serial + strlen("/0x");
    return digits + strspn(text + digits, "0123456789abcdef");
}

uint32_t tier_plain_name(struct profile *profile, uint32_t name)
{
    CLEANUP(buffer_deinit) struct buffer plain = {0};
    const char *next = skip_v8_tier(&plain, profile_string(profile, name));
    for (const char *end = next + length_without_tier(next); next < end;) {
        size_t skipped = jvm_address_length(next);
        if (skipped)
            next += skipped;
        else
            buffer_append_byte(&plain, *next++);
    }
    return plain.size ? profile_add_string(profile, buffer_text(&plain)) : name;
}

void tier_merge_names(struct profile *profile)
{
    vector_for_each (function, &profile->functions) {
        if (profile->objects.items[function->object].kind == PROFILE_JIT) {
            function->name = tier_plain_name(profile, function->name);
            function->whole_name = tier_plain_name(profile, function->whole_name);
        }
    }
}

const char *tier_of_frame(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->tier || profile->objects.items[frame->object].kind != PROFILE_JIT)
        return profile_string(profile, frame->tier);
    const struct profile_place *place = &profile->places.items[frame->place];
    while (place->caller)
        place = &profile->places.items[place->caller];
    const char *name = profile_string(profile, profile->functions.items[place->function].name);
    array_for_each (ending, endings)
        if (text_ends_with(name, ending->mark))
            return ending->tier;
    const char *rest = skip_v8_tag(name);
    array_for_each (mark, v8_marks)
        if (rest && text_starts_with(rest, mark->mark))
            return mark->tier;
    return "";
}
