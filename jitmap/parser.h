// What the parsers of the two formats share.
#pragma once

#include "map.h"

// A zeroed one is empty.
struct jitmap_bytes {
    char *data;
    size_t size, capacity;
};

int jitmap_bytes_append(struct jitmap_bytes *bytes, const void *data, size_t size);

struct jitmap_perf_map_state {
    uint64_t total_size;
    uint64_t unfinished_time; // when the unfinished line was begun
    bool is_skipping;         // the rest of a line that is too long
    bool may_continue;        // the last name is of a kind that can hold line breaks
    struct jitmap_entry held; // the last line's. With `held_name`, it waits for more of that.
    struct jitmap_bytes held_name;
};

// What a jitdump file has shown of the addresses in its line records.
enum jitmap_line_addresses {
    JITMAP_LINES_UNKNOWN,
    JITMAP_LINES_EXACT,
    JITMAP_LINES_SHIFTED,
};

struct jitmap_jitdump_state {
    bool has_header, counts_cycles, is_out_of_step;
    uint64_t last_time;
    bool had_exact_time;
    enum jitmap_line_addresses line_addresses;
    struct jitmap_bytes line_record, unwind_record; // these belong to the next load
};

struct jitmap_format {
    int (*parse)(struct jitmap_parser *parser, const char *bytes, size_t size, uint64_t time);
    int (*end)(struct jitmap_parser *parser);
    bool is_jitdump;
};

struct jitmap_parser {
    struct jitmap *map;
    const struct jitmap_format *format;
    uint64_t *rejected;
    struct jitmap_clock clock;
    struct jitmap_bytes unfinished; // line or record
    struct jitmap_perf_map_state perf_map;
    struct jitmap_jitdump_state jitdump;
};

// As jitmap_add, but what is past a limit is counted and is no failure.
int jitmap_parser_add(struct jitmap_parser *parser, const struct jitmap_entry *model,
                      size_t name_length);
