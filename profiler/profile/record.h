// What is inside the journal's blocks: tagged records, most of them rows of numbers.
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

// Stored in recordings, so these never change. doc/format.md gives each one's layout.
enum record_tag {
    RECORD_NUMBER = 1,
    RECORD_TEXT = 2,
    RECORD_LABEL = 3,
    RECORD_NOTE = 4,
    RECORD_STRINGS = 5,
    RECORD_OBJECTS = 6,
    RECORD_FUNCTIONS = 7,
    RECORD_PLACES = 8,
    RECORD_CODE = 9,
    RECORD_FRAMES = 10,
    RECORD_NAMINGS = 11,
    RECORD_STACKS = 12,
    RECORD_THREADS = 13,
    RECORD_SAMPLES = 14,
    RECORD_END = 15,
    RECORD_ORIGIN = 16,
};

// Times in rows are in microseconds; finer ones would be noise that does not compress.
#define RECORD_TIME_UNIT 1000

#define RECORD_MAX_COLUMNS 8

// Rows are stored column by column, each number as its difference from the one above.
struct row_writer {
    struct buffer columns[RECORD_MAX_COLUMNS];
    uint64_t previous[RECORD_MAX_COLUMNS];
    size_t rows, width;
};

void row_writer_deinit(struct row_writer *writer);
void row_writer_add(struct row_writer *writer, const uint64_t *row, size_t width);

// Appends the rows to `body`, and empties the writer.
void row_writer_take(struct row_writer *writer, struct buffer *body);

struct row_reader {
    struct cursor columns[RECORD_MAX_COLUMNS];
    uint64_t row[RECORD_MAX_COLUMNS]; // columns that the record lacks are 0
    uint64_t rows_left;
    size_t width;
    bool failed;
};

void row_reader_init(struct row_reader *reader, struct cursor body);

// Moves to the next row. At the end, `failed` says whether the record was malformed.
bool row_reader_next(struct row_reader *reader);

// A length and that many bytes.
void record_append_bytes(struct buffer *out, const void *bytes, size_t size);
struct cursor record_take_bytes(struct cursor *cursor);

// The fields of `struct profile_info`, by the keys that they are stored under.
struct record_field {
    const char *key;
    size_t offset;
    enum {
        FIELD_TEXT,    // a merged profile keeps the first input's
        FIELD_SETTING, // likewise
        FIELD_COUNTER, // a merged profile has the sum
    } kind;
};

// Ends with a null key.
extern const struct record_field record_fields[];

static inline uint32_t *record_field_text(struct profile_info *info,
                                          const struct record_field *field)
{
    return (uint32_t *)((char *)info + field->offset);
}

static inline uint64_t *record_field_number(struct profile_info *info,
                                            const struct record_field *field)
{
    return (uint64_t *)((char *)info + field->offset);
}
