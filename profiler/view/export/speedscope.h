// speedscope's JSON: for each thread, the moments at which its frames open and close.
#pragma once

#include "view/options.h"

void speedscope_write(struct profile *profile, const struct view_options *options, FILE *stream);
