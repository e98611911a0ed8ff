// Loads a perf map of 1,000,000 lines and a jitdump file of 200,000 functions in several address
// orders. Fails if an order costs far more than the ascending one.
#include "jitmap/jitmap.h"

#include <inttypes.h>

#include "../unit/jitdump_writer.h"
#include "base/clock.h"

static uint64_t rejected;

enum {
    LINES = 1000000,
    RECORDS = 200000,
    FUNCTION_SIZE = 200,
    PIECE_SIZE = 256 << 10,
    WORST_RATIO = 5,
};

static const struct order {
    const char *name;
    uint64_t stride; // in functions, modulo their number
} orders[] = {
    {"ascending", 1}, {"descending", LINES - 1}, {"scattered", 618033}, {"one address", 0}};

static uint64_t address_of(const struct order *order, uint64_t index, uint64_t count)
{
    return 0x7f0000000000 + index * order->stride % count * (FUNCTION_SIZE + 8);
}

static void write_file(struct buffer *file, const struct jitmap_format *format,
                       const struct order *order, uint64_t count)
{
    if (format == &jitmap_jitdump)
        jitdump_write_header(file, 0);
    for (uint64_t i = 0; i < count; i++) {
        AUTO_FREE char *name = must_format("JS:*function%" PRIu64 " /srv/app/module.js:12:34", i);
        uint64_t address = address_of(order, i, count);
        if (format == &jitmap_jitdump)
            jitdump_write_load(file, i + 1, address, FUNCTION_SIZE, name);
        else
            buffer_append_format(file, "%" PRIx64 " %x %s\n", address, FUNCTION_SIZE, name);
    }
}

// Returns the CPU time of loading.
static uint64_t measure(const struct jitmap_format *format, const struct order *order,
                        uint64_t count)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};
    write_file(&file, format, order, count);
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct jitmap *map = must_have(jitmap_create());
    struct jitmap_parser *parser = must_have(jitmap_parser_create(map, format, &rejected));
    for (size_t at = 0; at < file.size; at += PIECE_SIZE)
        jitmap_parse(parser, file.bytes + at,
                     file.size - at < PIECE_SIZE ? file.size - at : PIECE_SIZE, count);
    uint64_t loaded = clock_read(CLOCK_THREAD_CPUTIME_ID), until;
    for (uint64_t i = 0; i < count; i++)
        if (!jitmap_find(map, address_of(order, i, count) + 100, count, &until))
            abort();
    uint64_t asked = clock_read(CLOCK_THREAD_CPUTIME_ID);
    printf("%9" PRIu64 " %-7s  %-11s  load %4" PRIu64 " ms, find %4" PRIu64 " ns\n", count,
           format == &jitmap_jitdump ? "records" : "lines", order->name,
           (loaded - began) / MILLISECOND, (asked - loaded) / count);
    jitmap_parser_destroy(parser);
    jitmap_destroy(map);
    return loaded - began;
}

static bool is_even(const struct jitmap_format *format, uint64_t count)
{
    uint64_t first = measure(format, orders, count);
    bool is_close = true;
    for (size_t i = 1; i < ARRAY_LENGTH(orders); i++)
        is_close &= measure(format, &orders[i], count) < WORST_RATIO * first;
    return is_close;
}

int main(void)
{
    bool maps_pass = is_even(&jitmap_perf_map, LINES);
    return !(is_even(&jitmap_jitdump, RECORDS) && maps_pass);
}
