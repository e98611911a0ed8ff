// Takes the input as a file of any kind, usually folded text. What is read must survive being
// written as folded text and read again, and every view must take it.
#include <sys/mman.h>

#include "base/file.h"
#include "profile/import/import.h"
#include "view/format.h"
#include "view/terminal/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void ignore(const char *format, ...)
{
    (void)format;
}

static bool read_file(struct profile *profile, int descriptor, uint64_t *weight)
{
    lseek(descriptor, 0, SEEK_SET);
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, &(struct read_request){0}, ignore);
    if (!import_read(&import, descriptor, "input", &(struct error){0}))
        return false;
    import_finish(&import);
    vector_for_each (sample, &profile->samples)
        *weight += sample->weight;
    return true;
}

static void write_as(const char *name, struct profile *profile, FILE *stream)
{
    const struct format *format = format_choose(name, "", &(struct error){0});
    if (format)
        format->write(profile, &(struct view_options){0}, stream);
    fflush(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(profile_deinit) struct profile profile, again;
    profile_init(&profile);
    profile_init(&again);
    uint64_t weight = 0, weight_again = 0;
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    if (!file_write_all(input, bytes, size) || !read_file(&profile, input, &weight))
        return 0;

    AUTO_FCLOSE FILE *folded = fdopen(memfd_create("folded", MFD_CLOEXEC), "w");
    fputs("plainly;folded 0\n", folded); // a lone name could pass for a line of perf's
    write_as("folded", &profile, folded);
    if (weight < UINT64_C(1) << 59 &&
        (!read_file(&again, fileno(folded), &weight_again) || weight_again != weight))
        abort();

    AUTO_FCLOSE FILE *sink = fopen("/dev/null", "we");
    summary_write(&profile, sink);
    write_as("pprof", &profile, sink);
    write_as("speedscope", &profile, sink);
    write_as("firefox", &profile, sink);
    return 0;
}
