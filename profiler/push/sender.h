// Delivers requests to a store, in order, on a thread of its own. It retries what may yet succeed,
// and drops the oldest requests when too many wait, so that adding one never waits for the store.
#pragma once

#include "push/credentials.h"
#include "push/pyroscope.h"

struct sender_options {
    const char *url;     // of the store, without the path of its API
    const char *ca_file; // may be null
    struct push_credentials *credentials;
    size_t queue_size; // bytes; the request being sent is not counted

    // Told when the store's state changes, and when dropping starts. Called on any thread.
    void (*report)(const struct error *news);
};

// In samples.
struct sender_totals {
    uint64_t delivered;
    uint64_t refused;    // by the store
    uint64_t overflowed; // from a full queue
    uint64_t expired;    // waited too long, or were still waiting at the end
};

struct sender;

// What `options` points to must outlive the sender.
struct sender *sender_create(const struct sender_options *options, struct error *error);
void sender_destroy(struct sender *sender);

// Takes the request's body.
void sender_add(struct sender *sender, struct pyroscope_request request);

// Goes on until all is delivered or `timeout` has passed, and drops the rest.
struct sender_totals sender_finish(struct sender *sender, uint64_t timeout);
