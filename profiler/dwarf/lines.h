// A DWARF unit's table of source files and lines.
#pragma once

#include "base/buffer.h"
#include "dwarf/unit.h"

struct source_position {
    uint32_t file; // an index in the table
    uint32_t line;
};

struct dwarf_lines;

// `unit` must outlive the result. What is missing or damaged is left out.
struct dwarf_lines *dwarf_lines_create(const struct dwarf_unit *unit);

// Takes null.
void dwarf_lines_destroy(struct dwarf_lines *lines);

bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address,
                      struct source_position *position);

// Puts the path of a file in `out` and returns it, or null.
const char *dwarf_lines_path(const struct dwarf_lines *lines, uint64_t file, struct buffer *out);
