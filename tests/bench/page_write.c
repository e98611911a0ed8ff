// How long the pictures take to write, beside the folded text of the same profile.

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/unit/example_profiles.h"
#include "view/format.h"

static uint64_t best_time(struct profile *profile, const char *format_name, size_t *size)
{
    struct error error;
    const struct format *format = format_choose(format_name, NULL, &error);
    uint64_t best = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        AUTO_FREE char *text = NULL;
        FILE *stream = must_have(open_memstream(&text, size));
        uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        format->write(profile, &(struct view_options){0}, stream);
        fclose(stream);
        uint64_t time = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
        best = MIN(best, time);
    }
    return best;
}

int main(void)
{
    static const uint32_t stack_counts[] = {5000, 100000};
    static const char *const formats[] = {"html", "svg"};
    array_for_each (count, stack_counts) {
        CLEANUP(profile_deinit) struct profile profile;
        profile_init(&profile);
        example_large(&profile, *count);
        size_t size;
        uint64_t folded = best_time(&profile, "folded", &size);
        array_for_each (format, formats) {
            uint64_t time = best_time(&profile, *format, &size);
            printf("%7s stacks, %9s nodes: %-4s %9s in %7s, %.2f of folded text's time\n",
                   text_count(*count).text, text_count(profile.stacks.count - 1).text, *format,
                   text_size(size).text, text_duration(time).text, (double)time / folded);
        }
    }
    return EXIT_SUCCESS;
}
