#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

// The length of the printable non-ASCII character at `text`, or 0 if there is none.
static size_t printable_length(const uint8_t *text, size_t left)
{
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc2 || text[0] > 0xf4 || length > left)
        return 0;
    uint32_t code = text[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_character = code >= lowest[length] && code <= 0x10ffff &&
                        (code < 0xd800 || code > 0xdfff) && (code & 0xfffe) != 0xfffe;
    bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool is_order_mark = code == 0xfeff; // a parser would drop it from the start of a line
    return is_character && !moves_text && !is_order_mark ? length : 0;
}

// How many bytes at `text` are printable ASCII.
static size_t plain_length(const uint8_t *text, size_t left)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t length = 0;
    for (uint64_t word; left - length >= sizeof word; length += sizeof word) {
        memcpy(&word, text + length, sizeof word);
        if (((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones)
            break;
    }
    while (length < left && text[length] >= ' ' && text[length] < 0x7f)
        length++;
    return length;
}

void text_clean(struct buffer *out, const char *text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t copied = 0;
    for (size_t at = 0; at < length;) {
        uint8_t byte = bytes[at];
        size_t good =
            plain_length(bytes + at, length - at) ?: printable_length(bytes + at, length - at);
        if (good) {
            at += good;
            continue;
        }
        buffer_append(out, bytes + copied, at - copied);
        if (byte == '\n' || byte == '\r' || byte == '\t')
            buffer_append_byte(out, ' ');
        else
            buffer_append_format(out, "\\x%02x", byte);
        copied = ++at;
    }
    buffer_append(out, bytes + copied, length - copied);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_parse_count(const char *text, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

struct unit {
    const char *suffix;
    double scale;
};

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || strspn(text, "0123456789.") != (size_t)(end - text))
        return false;
    for (const struct unit *unit = units; unit->suffix; unit++) {
        if (!strcasecmp(end, unit->suffix) && number * unit->scale < 0x1p62) {
            *result = number * unit->scale + 0.5; // NOLINT(bugprone-incorrect-roundings): >= 0
            return true;
        }
    }
    return false;
}

bool text_parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct unit units[] = {{"", 1e9},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                                        {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {0}};
    return parse_scaled(text, units, nanoseconds);
}

bool text_parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},       {"K", 0x1p10},   {"KiB", 0x1p10},
                                        {"M", 0x1p20}, {"MiB", 0x1p20}, {0}};
    return parse_scaled(text, units, bytes);
}

struct quantity text_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct quantity result = {0};
    char *next = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

// About three significant digits, in the largest of `units` that fits.
static struct quantity print_scaled(uint64_t value, const struct unit *units)
{
    const struct unit *unit = units;
    while (unit[1].suffix && value >= unit[1].scale)
        unit++;
    double number = value / unit->scale;
    int decimals = unit == units || number >= 100 ? 0 : number >= 10 ? 1 : 2;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, number, unit->suffix);
    return result;
}

struct quantity text_duration(uint64_t nanoseconds)
{
    static const struct unit units[] = {{"ns", 1},     {"µs", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                        {"min", 60e9}, {"h", 3600e9}, {0}};
    return print_scaled(nanoseconds, units);
}

struct quantity text_size(uint64_t bytes)
{
    static const struct unit units[] = {
        {"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {0}};
    return print_scaled(bytes, units);
}

struct quantity text_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * part / whole : 0;
    struct quantity result = {"<0.1%"};
    if (percent == 0 || percent >= 0.05)
        snprintf(result.text, sizeof result.text, "%.1f%%",
                 part < whole ? MIN(percent, 99.9) : percent);
    return result;
}
