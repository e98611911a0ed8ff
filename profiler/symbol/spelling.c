#include "symbol/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/numba.h"

enum {
    ARGUMENTS_LIMIT = 24, // bytes between a template's brackets
    NESTING_LIMIT = 128,
};

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || (letter & 0x80);
}

// The length of `operator<<` or the like at `at`, whose brackets pair with nothing. Else 0.
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                        ">>", "<=", ">=",  "->",  "<",   ">"};
    if (*at != 'o' || !text_starts_with(at, "operator") || (at > name && is_word(at[-1])))
        return 0;
    size_t length = strlen("operator");
    array_for_each (sign, signs)
        if (text_starts_with(at + length, *sign))
            return length + strlen(*sign);
    return length;
}

// The bracket that closes the one at `open`, before `end`, or null.
static const char *find_closing(const char *open, const char *end)
{
    size_t round = 0, angle = 0;
    for (const char *at = open; at < end; at++) {
        size_t length = operator_length(open, at);
        if (length)
            at += length - 1;
        else if (*at == '(' || *at == '[' || *at == '{')
            round++;
        else if ((*at == ')' || *at == ']' || *at == '}') && round)
            round--;
        else if (!round && *at == '<') // in parentheses it may be a comparison
            angle++;
        else if (!round && *at == '>' && at[-1] != '-' && angle)
            angle--;
        if (!round && !angle)
            return at;
    }
    return NULL;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    array_for_each (qualifier, qualifiers)
        if (text_starts_with(at, *qualifier))
            at += strlen(*qualifier);
    return at;
}

// Rust's `<T as Trait>` and `<impl Trait for T>` are parts of the path, and not arguments.
static bool is_path_part(const char *name, const char *open)
{
    return open == name || text_starts_with(open, "<impl ") || strchr("<&(", open[-1]);
}

static bool is_opening(char letter)
{
    return letter == '<' || letter == '(' || letter == '[';
}

// How far it is from `from` to the next opening bracket, or to `end`.
static size_t plain_length(const char *name, const char *from, const char *end)
{
    const char *at = from;
    while (at < end && !is_opening(*at))
        at += operator_length(name, at) ?: 1;
    return at - from;
}

static void shorten(struct buffer *out, const char *name, const char *end, int depth);

static void shorten_inside(struct buffer *out, const char *open, const char *close, bool may_elide,
                           int depth)
{
    buffer_append_byte(out, *open);
    size_t start = out->size;
    if (depth < NESTING_LIMIT)
        shorten(out, open + 1, close, depth + 1);
    while (out->size > start && out->bytes[out->size - 1] == ' ')
        out->size--;
    if (depth >= NESTING_LIMIT || (may_elide && out->size - start > ARGUMENTS_LIMIT)) {
        out->size = start;
        buffer_append_text(out, "...");
    }
    buffer_append_byte(out, *close);
}

static void shorten(struct buffer *out, const char *name, const char *end, int depth)
{
    for (const char *at = name; at < end;) {
        const char *close = is_opening(*at) ? find_closing(at, end) : NULL;
        if (!close) {
            // Past an unpaired bracket the structure is unknown.
            size_t length = is_opening(*at) ? (size_t)(end - at) : plain_length(name, at, end);
            buffer_append(out, at, length);
            at += length;
            continue;
        }
        const char *next = close + 1;
        if (*at == '<') {
            shorten_inside(out, at, close, !is_path_part(name, at), depth);
        } else if (*at == '(' && !text_starts_with(at, "(anonymous namespace)") &&
                   (*next == '#' || text_starts_with(skip_qualifiers(next), "::") ||
                    (!depth && at > name && skip_qualifiers(next) == end))) {
            next = skip_qualifiers(next); // the parameters of a lambda or a function
        } else if (!text_starts_with(at, "[abi:")) {
            shorten_inside(out, at, close, false, depth);
        }
        at = next;
    }
}

static void shorten_source(struct buffer *out, const char *name)
{
    shorten(out, name, name + strlen(name), 0);
}

// Where `.cold`, `.part.0` and the like begin: they mark pieces and copies of one function.
static size_t length_without_suffixes(const char *name)
{
    static const char *const words[] = {"cold",       "part",   "isra",        "constprop", "llvm",
                                        "localalias", "__uniq", "specialized", "lto_priv"};
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        array_for_each (word, words)
            if (dot > name && dot[-1] != '.' && length == strlen(*word) &&
                !memcmp(dot + 1, *word, length))
                return dot - name;
    }
    return strlen(name);
}

static void spell_linked(const char *name, struct buffer *brief, struct buffer *whole)
{
    AUTO_FREE char *bare = must_have(strndup(name, 1 + strcspn(name + 1, "@")));
    AUTO_FREE char *stem = must_have(strndup(bare, length_without_suffixes(bare)));
    CLEANUP(buffer_deinit) struct buffer path = {0};
    if (numba_demangle(&path, stem))
        buffer_append_text(brief, buffer_text(&path));
    else if (demangle(&path, stem, DEMANGLE_PATH))
        shorten_source(brief, buffer_text(&path));
    else
        buffer_append_text(brief, stem);
    if (!demangle(whole, stem, DEMANGLE_WHOLE))
        buffer_append_text(whole, bare);
    else if (bare[strlen(stem)])
        buffer_append_format(whole, " [clone %s]", bare + strlen(stem));
}

// Type arguments are the compiler's shapes, which Go's own tracebacks elide as well.
static void shorten_go(struct buffer *out, const char *name)
{
    const char *end = name + strlen(name) - (text_ends_with(name, ".abi0") ? strlen(".abi0") : 0);
    const char *open = strchr(name, '['), *close = strrchr(name, ']');
    if (open && close > open && close - open > ARGUMENTS_LIMIT) {
        buffer_append(out, name, open - name);
        buffer_append_text(out, "[...");
        name = close;
    }
    buffer_append(out, name, end - name);
}

void spell(const char *name, enum name_kind kind, struct buffer *brief, struct buffer *whole)
{
    if (*name && (kind == NAME_LINKED || (kind == NAME_GO && is_mangled(name)))) {
        spell_linked(name, brief, whole);
        return;
    }
    (kind == NAME_GO ? shorten_go : shorten_source)(brief, name);
    buffer_append_text(whole, name);
}
