// The sink that sends each interval to Pyroscope, and tells the user what became of it.
#pragma once

#include "push/sender.h"
#include "push_options.h"
#include "record/sink.h"

// A zeroed one may be deinitialised.
struct push_sink {
    const char *url;
    bool is_quiet;
    struct push_credentials credentials;
    struct sender *sender;
};

// Takes the credentials out of the environment, so call it before any thread or command starts.
bool push_sink_init(struct push_sink *sink, const struct push_options *options, bool is_quiet,
                    struct error *error);
void push_sink_deinit(struct push_sink *sink);

// It fails at the end if any sample was not delivered.
struct sink push_sink_of(struct push_sink *sink);
