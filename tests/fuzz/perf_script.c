// Takes the input as `perf script` text, whatever it looks like.
#include "profile/import/perf_script.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer head = {0};
    buffer_append(&head, bytes, size);
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct error error;
    CLEANUP(lines_deinit) struct lines lines;
    if (lines_init(&lines, &head, NULL, "input", &error))
        perf_script_read(&profile, &lines, &(struct read_request){0}, NULL, &error);

    vector_for_each (sample, &profile.samples)
        if (!sample->thread || sample->time > profile.info.duration)
            abort();
    return 0;
}
