// The two encodings of the page's data: tables of numbers, and JSON strings.
#pragma once

#include "base/buffer.h"

// Rows of numbers, each in base-64 digits of five bits, lowest first, with the sixth bit set where
// more follow. Rows count from 1. A zeroed table is empty.
struct packed {
    struct buffer digits;
    uint32_t count;
};

// Returns the row's number.
uint32_t packed_add_row(struct packed *table, const uint64_t *numbers, size_t count);

// Writes a comma and the table as a member of an object, and frees the table.
void packed_write(FILE *stream, const char *name, struct packed *table);

// `text` must be clean. "<" is escaped too, so that no string can end the script element.
void packed_append_string(struct buffer *out, const char *text);
void packed_write_string(FILE *stream, const char *before, const char *text);
