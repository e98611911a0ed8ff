#include "profile/import/names.h"

#include <ctype.h>

#include "base/text.h"

enum {
    RUST_HASH_DIGITS = 16,
};

static const char NOT_IN_JAVA_CLASS[] = " ;:,()<>";

void imported_names_deinit(struct imported_names *names)
{
    map_deinit(&names->known);
}

// Appends what the escape at `at` stands for, and returns its length. Returns 0 if it is none.
static size_t decode_rust_escape(const char *at, struct buffer *out)
{
    static const char *const escapes[][2] = {
        {"..", "::"},  {"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("}, {"$RP$", ")"},
        {"$RF$", "&"}, {"$BP$", "*"}, {"$SP$", "@"}, {"$C$", ","},
    };
    array_for_each (escape, escapes) {
        if (text_starts_with(at, (*escape)[0])) {
            buffer_append_text(out, (*escape)[1]);
            return strlen((*escape)[0]);
        }
    }
    char *end;
    unsigned long code = text_starts_with(at, "$u") ? strtoul(at + 2, &end, 16) : 0;
    if (!code || code > 0x7ff || *end != '$')
        return 0;
    if (code > 0x7f) // as UTF-8
        buffer_append_byte(out, 0xc0 | code >> 6);
    buffer_append_byte(out, code > 0x7f ? 0x80 | (code & 0x3f) : code);
    return end + 1 - at;
}

// What a C++ demangler makes of Rust's legacy symbols, with or without the hash at the end.
static bool decode_rust(const char *name, struct buffer *out)
{
    const char *end = strstr(name, ".llvm.") ?: name + strlen(name);
    const char *hash = memrchr(name, ':', end - name);
    if (hash && hash > name + 1 && text_starts_with(hash - 1, "::h") &&
        strspn(hash + 2, "0123456789abcdef") == RUST_HASH_DIGITS &&
        hash + 2 + RUST_HASH_DIGITS == end)
        end = hash - 1;
    else if (!strstr(name, "$LT$") && !strstr(name, "$u7b$"))
        return false;
    for (const char *at = name; at < end;) {
        // A part of the path cannot start with an escape, so the compiler put `_` before it.
        at += text_starts_with(at, "_$") && (at == name || at[-1] == ':');
        size_t length = decode_rust_escape(at, out);
        if (!length)
            buffer_append_byte(out, *at);
        at += length ?: 1;
    }
    return true;
}

// perf-map-agent writes `La/B;::f`, perhaps with a signature. FlameGraph's scripts change that to
// `La/B:::f` or `a/B:::f`.
static bool decode_java(const char *name, struct buffer *out)
{
    const char *end = name + strcspn(name, NOT_IN_JAVA_CLASS);
    bool has_prefix = name[0] == 'L';
    if (end == name ||
        !(text_starts_with(end, ":::") || (has_prefix && text_starts_with(end, ";::"))))
        return false;
    for (const char *at = name + has_prefix; at < end; at++) // a lambda's class ends in "/NUMBER"
        buffer_append_byte(out, *at == '/' && !isdigit((unsigned char)at[1]) ? '.' : *at);
    buffer_append_byte(out, '.');
    end += strlen(";::");
    buffer_append(out, end, strcspn(end, "("));
    return true;
}

// Where the method's name starts, if a class and colons come first.
static const char *skip_java_class(const char *name)
{
    const char *end = name + strcspn(name, NOT_IN_JAVA_CLASS);
    end += *end == ';';
    return end > name && text_starts_with(end, "::") ? end + strspn(end, ":") : NULL;
}

const char *imported_names_find_arrow(const char *name)
{
    const char *method = skip_java_class(name);
    const char *arrow = method ? strstr(method, "->") : NULL;
    // An arrow in C++ or Rust is an operator, or lies in a template's or a function's arguments.
    bool is_java = arrow && strcspn(method + 1, " <") >= (size_t)(arrow - method - 1) &&
                   skip_java_class(arrow + strlen("->"));
    return is_java ? arrow : NULL;
}

void imported_names_protect_java(char *line)
{
    for (char *end = line; (end = strstr(end, ";::")); end++) {
        const char *start = end;
        while (start > line && !strchr(NOT_IN_JAVA_CLASS, start[-1]))
            start--;
        if (*start == 'L')
            *end = ':';
    }
}

uint32_t imported_names_decode(struct imported_names *names, uint32_t name, bool is_native)
{
    uint64_t key = map_key_pair(name, is_native);
    uint32_t known = map_get(&names->known, key);
    if (known || !name)
        return known;
    const char *text = profile_string(names->profile, name);
    CLEANUP(buffer_deinit) struct buffer decoded = {0}, brief = {0};
    if (!decode_java(text, &decoded)) {
        is_native |= decode_rust(text, &decoded) || text_starts_with(text, "_Z") ||
                     text_starts_with(text, "_R");
        if (is_native && names->shorten)
            names->shorten(decoded.size ? buffer_text(&decoded) : text, &brief);
    }
    known = profile_add_string(names->profile, buffer_text(brief.size ? &brief : &decoded)) ?: name;
    map_put(&names->known, key, known);
    return known;
}

uint32_t imported_names_add_place(struct imported_names *names, struct profile_function function,
                                  struct profile_place place, bool is_native)
{
    struct profile *profile = names->profile;
    const char *chain = profile_string(profile, function.name), *rest = chain;
    for (const char *arrow; (arrow = imported_names_find_arrow(rest));
         rest = arrow + strlen("->")) {
        function.whole_name = profile_add_text(profile, rest, arrow - rest);
        function.name = imported_names_decode(names, function.whole_name, false);
        struct profile_place outer = {profile_add_function(profile, function),
                                      .caller = place.caller};
        place.caller = profile_add_place(profile, outer);
    }
    function.whole_name = rest == chain ? function.name : profile_add_string(profile, rest);
    function.name = imported_names_decode(names, function.whole_name, is_native);
    place.function = profile_add_function(profile, function);
    return profile_add_place(profile, place);
}
