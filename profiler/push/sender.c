#include "push/sender.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "push/http.h"

#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define LONGEST_RETRY_AFTER (600 * SECOND)

// Pyroscope refuses older profiles.
#define LONGEST_WAIT (3600 * SECOND)

// A store that is up may answer 429 or 500 to one request for ever, and others wait behind it.
#define MAX_REJECTIONS 10

#define MAX_REASON_LENGTH 700

// A reason may differ for every request, if only by a time.
#define REASON_PAUSE (60 * SECOND)

// A proxy's login page may come with status 200. It counts as this one.
#define STATUS_LOGIN_NEEDED 403

struct entry {
    struct pyroscope_request request;
    uint64_t expiry;
    STAILQ_ENTRY(entry) link;
};

struct sender {
    struct sender_options options;
    struct http_client *client;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t deadline; // UINT64_MAX until it is told to finish

    // The thread's own.
    long last_status;                  // -1 for no response
    uint64_t last_reason, next_reason; // a hash of the last one told, and when another may be
    uint64_t not_before;               // as Retry-After asked

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t changed;
    STAILQ_HEAD(, entry) queue;
    size_t queued_size;
    bool is_overflowing;
    struct sender_totals totals;
};

static bool is_finishing(const struct sender *sender)
{
    return sender->deadline != UINT64_MAX;
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

// The same as Alloy retries.
static bool is_retryable(long status)
{
    return status < 0 || status == 408 || status == 429 || status >= 500;
}

// ---- The queue, with the lock held ----

static struct entry *take_oldest(struct sender *sender)
{
    struct entry *entry = STAILQ_FIRST(&sender->queue);
    if (entry) {
        STAILQ_REMOVE_HEAD(&sender->queue, link);
        sender->queued_size -= entry->request.body.capacity;
    }
    return entry;
}

static void retire(struct entry *entry, uint64_t *total)
{
    *total += entry->request.samples;
    buffer_deinit(&entry->request.body);
    free(entry);
}

// ---- The thread ----

// Returns the status, or -1 if there was no response. Unless it is a success, `reason` says why.
static long post(struct sender *sender, const struct buffer *body, struct error *reason)
{
    struct push_credentials *credentials = sender->options.credentials;
    push_credentials_refresh(credentials);
    const char *tenant = credentials->values[CREDENTIAL_TENANT];
    // libcurl leaves out a header that has no value.
    AUTO_FREE char *authorization =
        must_format("Authorization: %s", credentials->authorization ?: "");
    AUTO_FREE char *scope = must_format("X-Scope-OrgID: %s", tenant ?: "");
    char *headers[] = {"Content-Type: application/proto", "Connect-Protocol-Version: 1",
                       authorization, scope, NULL};

    struct http_response response;
    long status = -1;
    if (http_post(sender->client, &(struct http_request){headers, body, &sender->deadline},
                  &response, reason)) {
        status = response.status;
        CLEANUP(buffer_deinit) struct buffer text = {0};
        push_credentials_redact(credentials, buffer_text(&response.body), &text);
        error_set(reason, "HTTP %ld %.*s", status, MAX_REASON_LENGTH, buffer_text(&text));
        const char *start = buffer_text(&text);
        if (is_success(status) && start[strspn(start, " \t\r\n" TEXT_BYTE_ORDER_MARK)] == '<') {
            error_set(reason, "HTTP %ld with a web page, which is no store's answer", status);
            status = STATUS_LOGIN_NEEDED;
        }
        if (status / 100 == 3)
            error_suggest(reason, "redirects are not followed, so give --push the store's own URL");
        if (status == 401 || status == 403)
            error_suggest(reason,
                          "check FLAMEWALK_PUSH_TOKEN, or _USER and _PASSWORD, and _TENANT");
        if (is_retryable(status))
            sender->not_before = clock_now() + MIN(response.retry_after, LONGEST_RETRY_AFTER);
    }
    buffer_deinit(&response.body);
    return status;
}

static void report_status(struct sender *sender, long status, const struct error *reason)
{
    uint64_t hash = is_success(status) ? 0 : hash_bytes(reason->message, strlen(reason->message));
    bool has_new_reason =
        !is_retryable(status) && hash != sender->last_reason && clock_now() >= sender->next_reason;
    bool is_new = is_success(status) ? is_retryable(sender->last_status)
                                     : status != sender->last_status || has_new_reason;
    sender->last_status = status;
    if (!is_new)
        return;
    sender->last_reason = hash;
    sender->next_reason = clock_now() + REASON_PAUSE;
    struct error news;
    const char *url = sender->options.url;
    if (is_success(status))
        error_set(&news, "pushing to %s works again", url);
    else if (is_retryable(status))
        error_set(&news, "cannot push to %s%s: %s", url,
                  clock_now() < sender->deadline ? ", and will try again" : "", reason->message);
    else
        error_set(&news, "%s refused a profile: %s", url, reason->message);
    if (!is_success(status))
        error_suggest(&news, "%s", reason->fix);
    sender->options.report(&news);
}

// Waits for `backoff` and for Retry-After. Returns false if no attempt can follow in time.
static bool wait_for_turn(struct sender *sender, uint64_t backoff, uint64_t expiry)
{
    LOCK(&sender->lock);
    for (uint64_t start = clock_now();;) {
        uint64_t pause = is_finishing(sender) ? MIN(backoff, FIRST_BACKOFF) : backoff;
        uint64_t turn = MAX(start + pause, sender->not_before);
        if (turn >= MIN(expiry, sender->deadline))
            return false;
        if (clock_now() >= turn)
            return true;
        struct timespec until = clock_to_timespec(turn);
        pthread_cond_timedwait(&sender->changed, &sender->lock, &until);
    }
}

// Up to half of a pause is cut at random, so that a fleet does not return all at once.
static uint64_t with_jitter(uint64_t pause)
{
    return pause - hash_number(clock_now()) % (pause / 2 + 1);
}

// Returns the total that the entry belongs in.
static uint64_t *deliver(struct sender *sender, const struct entry *entry)
{
    uint64_t backoff = 0;
    for (int rejections = 0; wait_for_turn(sender, with_jitter(backoff), entry->expiry);) {
        struct error reason;
        long status = post(sender, &entry->request.body, &reason);
        report_status(sender, status, &reason);
        if (is_success(status))
            return &sender->totals.delivered;
        rejections += status == 429 || status == 500;
        if (!is_retryable(status))
            return &sender->totals.refused;
        if (rejections == MAX_REJECTIONS) {
            struct error news;
            error_set(&news, "dropped %s samples after %d attempts: %s",
                      text_count(entry->request.samples).text, rejections, reason.message);
            sender->options.report(&news);
            return &sender->totals.refused;
        }
        backoff = MIN(MAX(2 * backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    }
    return &sender->totals.expired;
}

static struct entry *wait_for_entry(struct sender *sender)
{
    LOCK(&sender->lock);
    while (STAILQ_EMPTY(&sender->queue) && !is_finishing(sender)) {
        sender->is_overflowing = false;
        pthread_cond_wait(&sender->changed, &sender->lock);
    }
    return take_oldest(sender);
}

static void *send_all(void *context)
{
    struct sender *sender = context;
    bool was_expired = false;
    for (struct entry *entry; (entry = wait_for_entry(sender));) {
        uint64_t *total = deliver(sender, entry);
        bool is_expired = total == &sender->totals.expired;
        if (is_expired && !was_expired && !is_finishing(sender))
            sender->options.report(
                &(struct error){.message = "dropping profiles that are too old for the store"});
        was_expired = is_expired;
        LOCK(&sender->lock);
        retire(entry, total);
    }
    return NULL;
}

// ---- For other threads ----

struct sender *sender_create(const struct sender_options *options, struct error *error)
{
    struct sender *sender = must_allocate(1, sizeof *sender);
    *sender = (struct sender){*options, .deadline = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    thread_condition_init(&sender->changed);
    STAILQ_INIT(&sender->queue);
    AUTO_FREE char *base =
        must_have(strndup(options->url, strlen(options->url) - text_ends_with(options->url, "/")));
    AUTO_FREE char *url =
        must_format("%s%s", base, text_ends_with(base, PYROSCOPE_PATH) ? "" : PYROSCOPE_PATH);
    sender->client = http_client_create(url, options->ca_file, error);
    sender->has_thread =
        sender->client && thread_start(&sender->thread, "push", send_all, sender, error);
    if (sender->has_thread)
        return sender;
    sender_destroy(sender);
    return NULL;
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    sender_finish(sender, 0);
    http_client_destroy(sender->client);
    free(sender);
}

// Returns whether the queue has just begun to overflow.
static bool enqueue(struct sender *sender, struct entry *entry)
{
    LOCK(&sender->lock);
    bool was_overflowing = sender->is_overflowing;
    size_t size = entry->request.body.capacity;
    while (sender->queued_size && sender->queued_size + size > sender->options.queue_size) {
        retire(take_oldest(sender), &sender->totals.overflowed);
        sender->is_overflowing = true;
    }
    STAILQ_INSERT_TAIL(&sender->queue, entry, link);
    sender->queued_size += size;
    pthread_cond_signal(&sender->changed);
    return sender->is_overflowing && !was_overflowing;
}

void sender_add(struct sender *sender, struct pyroscope_request request)
{
    struct entry *entry = must_allocate(1, sizeof *entry);
    *entry = (struct entry){request, .expiry = clock_now() + LONGEST_WAIT};
    if (enqueue(sender, entry))
        sender->options.report(
            &(struct error){"the queue of profiles to push is full, so the oldest are dropped",
                            "a larger --push-queue outlasts a longer outage"});
}

static void set_deadline(struct sender *sender, uint64_t deadline)
{
    LOCK(&sender->lock);
    sender->deadline = deadline;
    pthread_cond_signal(&sender->changed);
}

struct sender_totals sender_finish(struct sender *sender, uint64_t timeout)
{
    set_deadline(sender, clock_now() + timeout);
    if (sender->has_thread)
        pthread_join(sender->thread, NULL);
    sender->has_thread = false;
    return sender->totals;
}
