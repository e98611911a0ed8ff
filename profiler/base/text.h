// Text from outside made safe to show, and quantities to and from the way people write them.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf" // in UTF-8

// Appends `text` as valid UTF-8 that a terminal will not act on. Line breaks and tabs become
// spaces. Other control characters, direction overrides, non-characters and bytes that are not
// UTF-8 become `\xNN`. Cleaning clean text changes nothing.
void text_clean(struct buffer *out, const char *text, size_t length);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// What follows the last slash.
const char *text_base_name(const char *path);

// Each takes the whole text or fails: "42"; "1.5s", "200ms", "2m", "1h" or bare seconds, giving
// nanoseconds; "8192", "16K" or "1M".
bool text_parse_count(const char *text, uint64_t *count);
bool text_parse_duration(const char *text, uint64_t *nanoseconds);
bool text_parse_size(const char *text, uint64_t *bytes);

// Returned by value, so that `text_count(n).text` can be an argument of printf.
struct quantity {
    char text[32];
};

struct quantity text_count(uint64_t count);          // 1,234,567
struct quantity text_duration(uint64_t nanoseconds); // 350 ms
struct quantity text_size(uint64_t bytes);           // 12.3 KiB

// One decimal place, and never "100.0%" or "0.0%" for a share that is only close to it.
struct quantity text_percent(uint64_t part, uint64_t whole);
