#include "sampling_options.h"

#include <sys/stat.h>

#include "base/text.h"

enum {
    MIN_STACK_SIZE = 64,
    MAX_STACK_SIZE = 64 << 10,

    OPTION_STACK_SIZE = 0x200,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
};

static const struct argp_option option_table[] = {
    {"frequency", 'F', "HZ", 0, "Samples a second, for each busy thread (about 999)", 0},
    {"stack-size", OPTION_STACK_SIZE, "BYTES", 0,
     "Copy this much stack with each sample (up to 64K, as the buffers allow)", 0},
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Also look here for debug files (repeatable)", 0},
    {"debuginfod", OPTION_DEBUGINFOD, NULL, 0, "Fetch debug files from $DEBUGINFOD_URLS", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct recorder_options *options = state->input;
    uint64_t size;
    struct stat file;
    switch (key) {
    case ARGP_KEY_INIT:
        options->counter = counter_find(NULL, NULL);
        return 0;
    case 'F':
        if (!text_parse_count(argument, &options->frequency) || !options->frequency ||
            options->frequency > SAMPLER_MAX_FREQUENCY)
            argp_error(state, "--frequency takes a whole number from 1 to %d, not '%s'",
                       SAMPLER_MAX_FREQUENCY, argument);
        return 0;
    case OPTION_STACK_SIZE:
        if (!text_parse_size(argument, &size) || size < MIN_STACK_SIZE || size > MAX_STACK_SIZE)
            argp_error(state, "--stack-size takes a size from %d to 64K, such as 16K, not '%s'",
                       MIN_STACK_SIZE, argument);
        options->stack_size = size < SAMPLER_MAX_STACK_SIZE ? size : SAMPLER_MAX_STACK_SIZE;
        return 0;
    case OPTION_DEBUG_DIR:
        if (stat(argument, &file) != 0 || !S_ISDIR(file.st_mode))
            argp_error(state, "--debug-dir takes a directory, not '%s'", argument);
        vector_push(&options->debug_search.directories, argument);
        return 0;
    case OPTION_DEBUGINFOD:
        options->debug_search.use_debuginfod = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp sampling_argp = {.options = option_table, .parser = parse_option};

void sampling_options_deinit(struct recorder_options *options)
{
    vector_deinit(&options->debug_search.directories);
    vector_deinit(&options->labels);
}

char *sampling_quote_command(char *const *command)
{
    struct buffer text = {0};
    for (char *const *word = command; *word; word++) {
        bool is_plain = **word && !strpbrk(*word, " \t\n'\"\\$`&|;<>()*?[]{}#~!");
        buffer_append_format(&text, "%s%s", word == command ? "" : " ", is_plain ? "" : "'");
        for (const char *at = *word; *at; at++) {
            if (*at == '\'')
                buffer_append_text(&text, "'\\'");
            buffer_append_byte(&text, *at);
        }
        buffer_append_text(&text, is_plain ? "" : "'");
    }
    return buffer_text(&text);
}
