// Text inside HTML and SVG.
#pragma once

#include <stdio.h>

// Writes clean text (see text_clean) so that it stays text in an element or a quoted attribute.
void markup_write(FILE *stream, const char *text, size_t length);
