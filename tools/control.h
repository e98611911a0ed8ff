// --control: takes `enable` and `disable` lines from a FIFO, on a thread of its own, so that each
// counts from the moment at which it was written.
#pragma once

#include "base/error.h"
#include "record/pauses.h"

struct control;

// `argument` is FIFO[,ACK], with or without perf's "fifo:" before it. A FIFO that does not exist is
// made, and is removed at the end.
struct control *control_create(const char *argument, struct pauses *pauses, struct error *error);

// Takes null.
void control_destroy(struct control *control);
