// Prints a function's source, with the samples on each line.
#pragma once

#include "annotate/lines.h"
#include "view/source.h"
#include "view/terminal/terminal.h"

// Unless `shows_all`, only the lines near samples are shown. Without its file, a line has only its
// number.
void line_printer_write(const struct function_lines *lines, const struct profile *profile,
                        struct source_files *sources, bool shows_all,
                        const struct terminal *terminal);
