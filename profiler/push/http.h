// HTTP POST through libcurl, which is loaded when the first client is made. TLS is always verified,
// and redirects are not followed, so headers go only to the host that was named.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http_client;

struct http_request {
    char *const *headers; // "Name: value"; ends with null
    const struct buffer *body;
    const _Atomic uint64_t *deadline; // another thread may bring it forward
};

struct http_response {
    long status;
    uint64_t retry_after; // nanoseconds; 0 if not given
    struct buffer body;   // its first 64 KiB; the caller frees it
};

// `ca_file` is null for the system's certificate authorities. Call it on the main thread.
struct http_client *http_client_create(const char *url, const char *ca_file, struct error *error);
void http_client_destroy(struct http_client *client);

// Fails if no response came. One thread at a time may use a client.
bool http_post(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *error);
