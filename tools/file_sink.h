// The sink that writes files: the journal while an interval lasts, and then the other outputs.
//
// Every output is made by reading the journal back, so a fresh profile and a stored one can never
// differ, and a recording takes no memory for its samples while it runs.
#pragma once

#include "record/sink.h"
#include "rotation.h"

struct file_sink {
    char *const *paths; // patterns, if there is a `rotation`
    size_t path_count;
    const char *format_name;
    struct rotation *rotation; // null for a single interval
    bool is_quiet;
};

// Beginning an interval checks that its files can be written.
struct sink file_sink_of(struct file_sink *sink);

// Gives the growing recording its name, so that it is found even if we are killed. If that
// fails, it is tried again and reported at the end.
void file_sink_show_journal(struct interval *interval);
