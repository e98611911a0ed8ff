#include "push_sink.h"

#include "base/clock.h"
#include "base/text.h"

// How long the end of a run waits for the store.
#define FINISHING_TIME (5 * SECOND)

bool push_sink_init(struct push_sink *sink, const struct push_options *options, bool is_quiet,
                    struct error *error)
{
    *sink = (struct push_sink){options->url, .is_quiet = is_quiet};
    struct sender_options sending = {options->url, options->ca_file, &sink->credentials,
                                     options->queue_size, error_print};
    return push_credentials_init(&sink->credentials, error) &&
           (sink->sender = sender_create(&sending, error));
}

void push_sink_deinit(struct push_sink *sink)
{
    sender_destroy(sink->sender);
    push_credentials_deinit(&sink->credentials);
}

static void add_request(void *sender, struct pyroscope_request request)
{
    sender_add(sender, request);
}

static bool take(void *context, struct interval *interval)
{
    struct push_sink *sink = context;
    struct error error;
    struct profile *profile = interval_read(interval, 1, &error);
    if (profile)
        pyroscope_encode(profile, add_request, sink->sender);
    else
        error_print(&error);
    return profile;
}

static bool finish(void *context)
{
    struct push_sink *sink = context;
    struct sender_totals totals = sender_finish(sink->sender, FINISHING_TIME);
    uint64_t dropped = totals.refused + totals.overflowed + totals.expired;
    if (dropped)
        say("pushed %s samples to %s and dropped %s: %s refused, %s from a full queue, %s not "
            "delivered in time",
            text_count(totals.delivered).text, sink->url, text_count(dropped).text,
            text_count(totals.refused).text, text_count(totals.overflowed).text,
            text_count(totals.expired).text);
    else if (!sink->is_quiet)
        say("pushed %s samples to %s", text_count(totals.delivered).text, sink->url);
    return !dropped;
}

struct sink push_sink_of(struct push_sink *sink)
{
    return (struct sink){.take = take, .context = sink, .finish = finish};
}
