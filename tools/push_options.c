#include "push_options.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "push/pyroscope.h"

#define DEFAULT_QUEUE_SIZE (32 << 20)
#define LARGEST_CA_FILE (16 << 20)

// A profile is dated by its start, and Pyroscope refuses those that are an hour old.
#define LONGEST_INTERVAL (1800 * SECOND)

enum {
    OPTION_PUSH = 0x300,
    OPTION_CA,
    OPTION_QUEUE,
};

static const struct argp_option option_table[] = {
    {"push", OPTION_PUSH, "URL", 0,
     "Send each interval to Pyroscope or Alloy; files are then written only with -o", 0},
    {"push-ca", OPTION_CA, "FILE", 0, "Trust these certificate authorities, not the system's", 0},
    {"push-queue", OPTION_QUEUE, "BYTES", 0, "Keep this much while the store is down (default 32M)",
     0},
    {0},
};

// The URL is not repeated, since a wrong one may hold a secret.
static void check_url(const char *url, struct argp_state *state)
{
    const char *host = text_starts_with(url, "http://") || text_starts_with(url, "https://")
                           ? strchr(url, '/') + 2
                           : "";
    if (strpbrk(url, "@?#"))
        argp_error(state, "--push takes a URL with no user, password or query\n"
                          "  fix: set FLAMEWALK_PUSH_USER and FLAMEWALK_PUSH_PASSWORD, or "
                          "FLAMEWALK_PUSH_TOKEN");
    const char *port = host + strcspn(host, *host == '[' ? "]" : "/:") + (*host == '[');
    if (!strcspn(host, "/:") || strpbrk(url, " \t\r\n") || (*host == '[' && !strchr(host, ']')) ||
        (*port == ':' && strtoul(port + 1, NULL, 10) - 1 >= UINT16_MAX))
        argp_error(state, "--push takes an http or https URL, such as http://localhost:4040");
}

static void check_authorities(const char *path, struct argp_state *state)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!file_read_at(AT_FDCWD, path, LARGEST_CA_FILE, &text))
        argp_error(state, "--push-ca: cannot read %s: %m", path);
    if (!strstr(buffer_text(&text), "-----BEGIN "))
        argp_error(state, "--push-ca: %s holds no certificate in PEM form", path);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct push_options *options = state->input;
    switch (key) {
    case OPTION_PUSH:
        check_url(options->url = argument, state);
        break;
    case OPTION_CA:
        check_authorities(options->ca_file = argument, state);
        break;
    case OPTION_QUEUE:
        if (!text_parse_size(argument, &options->queue_size) || !options->queue_size)
            argp_error(state, "--push-queue takes a size, such as 64M, not '%s'", argument);
        break;
    case ARGP_KEY_END:
        if (!options->url && (options->ca_file || options->queue_size))
            argp_error(state, "--push-ca and --push-queue go with --push");
        if (options->ca_file && !text_starts_with(options->url ?: "", "https:"))
            argp_error(state, "--push-ca goes with an https URL");
        if (!options->queue_size)
            options->queue_size = DEFAULT_QUEUE_SIZE;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp push_argp = {.options = option_table, .parser = parse_option};

void push_options_check(const struct push_options *options, const struct run_options *run,
                        struct argp_state *state)
{
    const struct recorder_options *recorder = &run->recorder;
    if (!options->url)
        return;
    struct error error;
    if (!pyroscope_check_labels(recorder->labels.items, recorder->labels.count, &error))
        argp_error(state, "%s%s%s", error.message, *error.fix ? "\n  fix: " : "", error.fix);
    if (recorder->interval > LONGEST_INTERVAL)
        argp_error(state, "with --push, --every takes 30m or less: Pyroscope refuses old profiles");
    if (!recorder->interval && run->duration >= 2 * LONGEST_INTERVAL)
        argp_error(state,
                   "with --push, a run of an hour needs --every: Pyroscope refuses old profiles");
}
