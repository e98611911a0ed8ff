#include "push/http.h"

#ifdef HAVE_CURL

#include <curl/curl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/library.h"

#define SONAME "libcurl.so.4"
#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define MAX_BODY (64 << 10)

static struct {
    __typeof__(curl_easy_init) *create;
    __typeof__(curl_easy_cleanup) *destroy;
    __typeof__(curl_easy_setopt) *set;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_strerror) *describe;
    __typeof__(curl_slist_append) *list_append;
    __typeof__(curl_slist_free_all) *list_free;
} curl;

static const char *const curl_names[] = {
    "curl_easy_init",    "curl_easy_cleanup",   "curl_easy_setopt",
    "curl_easy_getinfo", "curl_easy_perform",   "curl_easy_strerror",
    "curl_slist_append", "curl_slist_free_all", NULL};

struct http_client {
    CURL *handle;
    char failure[CURL_ERROR_SIZE];
};

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *body = context;
    buffer_append(body, bytes, MIN(size * count, MAX_BODY - body->size));
    return size * count;
}

// libcurl calls this at least once a second.
static int is_past_deadline(void *context, curl_off_t to_receive, curl_off_t received,
                            curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    const struct http_request *request = context;
    return clock_now() >= *request->deadline;
}

struct http_client *http_client_create(const char *url, const char *ca_file, struct error *error)
{
    if (!library_load(SONAME, curl_names, &curl)) {
        error_set(error, "cannot push: " SONAME " cannot be loaded");
        error_suggest(error, "install libcurl4 (Debian, Ubuntu) or libcurl (Fedora)");
        return NULL;
    }
    struct http_client *client = must_allocate(1, sizeof *client);
    CURL *handle = client->handle = must_have(curl.create());
    curl.set(handle, CURLOPT_URL, url);
    curl.set(handle, CURLOPT_USERAGENT, "flamewalk/" FLAMEWALK_VERSION);
    curl.set(handle, CURLOPT_ERRORBUFFER, client->failure);
    curl.set(handle, CURLOPT_NOSIGNAL, 1L);
    curl.set(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl.set(handle, CURLOPT_TIMEOUT, REQUEST_SECONDS);
    curl.set(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.set(handle, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
    if (ca_file) {
        curl.set(handle, CURLOPT_CAINFO, ca_file);
        curl.set(handle, CURLOPT_CAPATH, NULL);
    }
    return client;
}

void http_client_destroy(struct http_client *client)
{
    if (client)
        curl.destroy(client->handle);
    free(client);
}

bool http_post(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *error)
{
    *response = (struct http_response){0};
    // Without this, libcurl asks for leave to send a large body, and waits up to a second for it.
    struct curl_slist *headers = must_have(curl.list_append(NULL, "Expect:"));
    for (char *const *header = request->headers; *header; header++)
        headers = must_have(curl.list_append(headers, *header));
    CURL *handle = client->handle;
    curl.set(handle, CURLOPT_HTTPHEADER, headers);
    curl.set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
    curl.set(handle, CURLOPT_POSTFIELDS, request->body->bytes);
    curl.set(handle, CURLOPT_WRITEDATA, &response->body);
    curl.set(handle, CURLOPT_XFERINFODATA, request);
    curl.set(handle, CURLOPT_NOPROGRESS, 0L);
    CURLcode result = curl.perform(handle);
    curl.set(handle, CURLOPT_NOPROGRESS, 1L); // `request` is about to go
    curl.list_free(headers);
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(error, "no answer came in time");
    if (result != CURLE_OK) {
        error_set(error, "%s", *client->failure ? client->failure : curl.describe(result));
        if (result == CURLE_PEER_FAILED_VERIFICATION)
            error_suggest(error, "check the host's name, or name its authority with --push-ca");
        return false;
    }
    curl_off_t seconds = 0;
    curl.get(handle, CURLINFO_RESPONSE_CODE, &response->status);
    curl.get(handle, CURLINFO_RETRY_AFTER, &seconds);
    response->retry_after = MIN(MAX(seconds, 0), INT32_MAX) * SECOND;
    return true;
}

#else

struct http_client *http_client_create(const char *url, const char *ca_file, struct error *error)
{
    (void)url, (void)ca_file;
    error_set(error, "cannot push: this flamewalk was built without libcurl");
    error_suggest(error, "install libcurl's headers, and configure without --without-curl");
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    (void)client;
}

bool http_post(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *error)
{
    (void)client, (void)request;
    *response = (struct http_response){0};
    return error_set(error, "this flamewalk was built without libcurl");
}

#endif
