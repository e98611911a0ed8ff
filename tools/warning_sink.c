#include "warning_sink.h"

#include "base/hash.h"
#include "profile/quality.h"

// Warnings are of one kind if they differ only in details: numbers, paths, what is in parentheses,
// and what follows a colon.
static uint64_t kind_of(const char *warning)
{
    AUTO_FREE char *copy = must_duplicate(warning);
    CLEANUP(buffer_deinit) struct buffer words = {0};
    bool is_aside = false;
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        is_aside |= *word == '(';
        if (!is_aside && !strpbrk(word, "0123456789/"))
            buffer_append_text(&words, word);
        is_aside &= !strchr(word, ')');
        if (*word && word[strlen(word) - 1] == ':')
            break;
    }
    return hash_bytes(buffer_text(&words), words.size);
}

// The sink that writes an interval reports it if it cannot be read.
static bool take(void *context, struct interval *interval)
{
    struct warning_sink *sink = context;
    struct profile *profile = interval_read(interval, 1, &(struct error){0});
    if (!profile)
        return true;
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile);
    for (size_t i = 0; i < quality.grave_remarks; i++) {
        uint64_t kind = kind_of(quality.remarks.items[i]);
        if (!map_get(&sink->printed, kind))
            say("%s", quality.remarks.items[i]);
        map_put(&sink->printed, kind, true);
    }
    return true;
}

void warning_sink_deinit(struct warning_sink *sink)
{
    map_deinit(&sink->printed);
}

struct sink warning_sink_of(struct warning_sink *sink)
{
    return (struct sink){.take = take, .context = sink};
}
