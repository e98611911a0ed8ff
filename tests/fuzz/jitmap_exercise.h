// What the targets for jitmap's two formats share.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "jitmap/jitmap.h"

static uint64_t rejected;

static inline void check_answer(struct jitmap *map, uint64_t address, uint64_t time)
{
    uint64_t until;
    const struct jitmap_function *function = jitmap_find(map, address, time, &until);
    if (until <= time)
        abort();
    if (!function)
        return;
    const char *file = "";
    uint32_t line;
    jitmap_find_line(function, address, &file, &line);
    if (address - function->start >= function->size || !*function->name ||
        strlen(function->name) > JITMAP_MAX_LINE_SIZE || strlen(file) > JITMAP_MAX_RECORD_SIZE)
        abort();
    // A sanitizer checks these reads.
    if (function->code)
        (void)((const volatile uint8_t *)function->code)[function->size - 1];
    if (function->eh_frame)
        (void)((const volatile uint8_t *)function->eh_frame)[function->eh_frame_size - 1];
}

// Feeds `header` and then `data`, whose first byte gives the size of the pieces. Asks about the
// numbers in the data, read both as text and as words.
static inline void exercise(const struct jitmap_format *format, const void *header,
                            size_t header_size, const uint8_t *data, size_t size)
{
    struct jitmap *map = jitmap_create();
    struct jitmap_parser *parser = jitmap_parser_create(map, format, &rejected);
    jitmap_parser_set_clock(parser, &(struct jitmap_clock){0, 1000, 3000, 0.3, 0});
    jitmap_parse(parser, header, header_size, 0);
    for (size_t at = 1, piece; at < size; at += piece) {
        piece = data[0] && data[0] < size - at ? data[0] : size - at;
        jitmap_parse(parser, data + at, piece, at);
    }
    jitmap_parse_end(parser);
    jitmap_forget_before(map, size / 2);
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at++) {
        char text[sizeof(uint64_t) + 1] = "";
        uint64_t word;
        memcpy(text, data + at, sizeof word);
        memcpy(&word, text, sizeof word);
        check_answer(map, format == &jitmap_perf_map ? strtoull(text, NULL, 16) : word,
                     at % 2 ? size : UINT64_MAX - 1);
    }
    jitmap_parser_destroy(parser);
    jitmap_destroy(map);
}
