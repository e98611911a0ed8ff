#include "symbol/numba.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

struct part {
    const char *text;
    size_t length;
};

// Reads a length and that many bytes.
static bool take_part(const char **at, struct part *part)
{
    char *text;
    if (!isdigit((unsigned char)**at))
        return false;
    size_t length = strtoul(*at, &text, 10);
    if (!length || strnlen(text, length) < length)
        return false;
    *part = (struct part){text, length};
    *at = text + length;
    return true;
}

// The byte that `_xx` at `offset` stands for, or 0.
static unsigned escaped_byte(struct part part, size_t offset)
{
    if (offset + 3 > part.length || part.text[offset] != '_')
        return 0;
    const char digits[] = {part.text[offset + 1], part.text[offset + 2], '\0'};
    return strspn(digits, "0123456789abcdef") == 2 ? strtoul(digits, NULL, 16) : 0;
}

// How many escapes at `offset` make one character. numba leaves underscores as they are, so the
// `_fa` of `is_fast` must not count: only whole UTF-8 sequences do, and brackets around a part.
static size_t count_escapes(struct part part, size_t offset)
{
    unsigned first = escaped_byte(part, offset);
    if (offset == 0 || offset + 3 == part.length)
        if (escaped_byte(part, 0) == '<' && escaped_byte(part, part.length - 3) == '>')
            return 1;
    size_t count = first < 0xc2 || first > 0xf4 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < count; i++)
        if ((escaped_byte(part, offset + 3 * i) & 0xc0) != 0x80)
            return 0;
    return count;
}

static void append_part(struct buffer *out, struct part part)
{
    for (size_t offset = 0; offset < part.length;) {
        size_t count = count_escapes(part, offset);
        if (!count)
            buffer_append_byte(out, part.text[offset++]);
        for (; count; count--, offset += 3)
            buffer_append_byte(out, escaped_byte(part, offset));
    }
}

// The first ABI tag is `v` and a serial number, and the second holds the compiler's flags,
// compressed with zlib and in base 64. C++ libraries have tags like the first, but not both.
static bool has_numba_tags(const char *at)
{
    struct part serial, flags;
    return *at++ == 'B' && take_part(&at, &serial) && serial.text[0] == 'v' &&
           strspn(serial.text + 1, "0123456789") == serial.length - 1 && *at++ == 'B' &&
           take_part(&at, &flags) && flags.text[0] == 'c' && flags.length > 8;
}

bool numba_demangle(struct buffer *out, const char *mangled)
{
    // Each function also has entries for other kinds of caller.
    static const struct {
        const char *prefix, *suffix;
    } forms[] = {
        {"cfunc._ZN", " [from C]"},
        {"__ufunc__._ZN", " [as ufunc]"},
        {"__gufunc__._ZN", " [as gufunc]"},
        {"_ZN7cpython", " [from Python]"},
        {"_ZN", ""},
    };
    array_for_each (form, forms) {
        if (!text_starts_with(mangled, form->prefix))
            continue;
        const char *path = mangled + strlen(form->prefix), *end = path;
        struct part part;
        while (take_part(&end, &part))
            continue;
        if (end == path || !has_numba_tags(end))
            return false;
        for (const char *at = path; take_part(&at, &part);) {
            append_part(out, part);
            buffer_append_text(out, at < end ? "." : form->suffix);
        }
        return true;
    }
    return false;
}
