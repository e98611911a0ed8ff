#include "view/tier.h"

#include "base/text.h"

// V8 writes a tag, then one mark for the tier: ~ interpreted, ^ baseline, + Maglev, * TurboFan. An
// apostrophe after the mark means code specialised to one closure.
static const char *skip_v8_tier(struct buffer *out, const char *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};
    array_for_each (tag, tags) {
        if (text_starts_with(name, *tag)) {
            buffer_append_text(out, "JS:");
            name += strlen(*tag);
            return name + strspn(name, "~^+*'");
        }
    }
    return name;
}

// .NET's tiers, and then those of WebAssembly in V8.
static size_t length_without_tier(const char *name)
{
    static const char *const endings[] = {
        "[PreJIT]",           "[MinOptJitted]",
        "[Optimized]",        "[QuickJitted]",
        "[OptimizedTier1]",   "[OptimizedTier1OSR]",
        "[InstrumentedTier]", "[InstrumentedTierOptimized]",
        "-liftoff",           "-turbofan",
    };
    array_for_each (ending, endings)
        if (text_ends_with(name, *ending))
            return strlen(name) - strlen(*ending);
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
