#include "push_options.h"

#include "base/clock.h"
#include "base/text.h"
#include "push/pyroscope.h"

#define DEFAULT_QUEUE_SIZE (32 << 20)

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
    if (!strcspn(host, "/:") || strpbrk(url, " \t\r\n"))
        argp_error(state, "--push takes an http or https URL, such as http://localhost:4040");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct push_options *options = state->input;
    switch (key) {
    case OPTION_PUSH:
        check_url(options->url = argument, state);
        break;
    case OPTION_CA:
        if (access(options->ca_file = argument, R_OK) != 0)
            argp_error(state, "--push-ca: cannot read %s: %m", argument);
        break;
    case OPTION_QUEUE:
        if (!text_parse_size(argument, &options->queue_size) || !options->queue_size)
            argp_error(state, "--push-queue takes a size, such as 64M, not '%s'", argument);
        break;
    case ARGP_KEY_END:
        if (!options->url && (options->ca_file || options->queue_size))
            argp_error(state, "--push-ca and --push-queue go with --push");
        if (!options->queue_size)
            options->queue_size = DEFAULT_QUEUE_SIZE;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp push_argp = {.options = option_table, .parser = parse_option};

void push_options_check(const struct push_options *options, const struct recorder_options *recorder,
                        struct argp_state *state)
{
    if (!options->url)
        return;
    struct error error;
    if (!pyroscope_check_labels(recorder->labels.items, recorder->labels.count, &error))
        argp_error(state, "%s%s%s", error.message, *error.fix ? "\n  fix: " : "", error.fix);
    if (recorder->interval > LONGEST_INTERVAL)
        argp_error(state, "with --push, --every takes 30m or less: Pyroscope refuses old profiles");
}
