// example NAME FILE [SAMPLES]: writes a made-up profile for tests, in the format of FILE's
// ending.

#include "tests/unit/example_profiles.h"
#include "view/format.h"

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        return EXIT_USAGE;
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    if (!strcmp(argv[1], "service"))
        example_service(&profile);
    else if (!strcmp(argv[1], "script"))
        example_script(&profile);
    else if (!strcmp(argv[1], "long"))
        example_long(&profile, 100000, 1000000);
    else if (!strcmp(argv[1], "awkward"))
        example_awkward(&profile);
    else if (!strcmp(argv[1], "large"))
        example_large(&profile, argc == 4 ? strtoul(argv[3], NULL, 10) : 100000);
    else if (!strcmp(argv[1], "deep"))
        example_deep(&profile, 3000);
    else if (strcmp(argv[1], "empty") != 0)
        return EXIT_USAGE;

    struct error error;
    const struct format *format = format_choose(NULL, argv[2], &error);
    AUTO_FCLOSE FILE *stream = fopen(argv[2], "we");
    if (!format || !stream)
        return EXIT_FAILURE;
    format->write(&profile, &(struct view_options){0}, stream);
    return fflush(stream) ? EXIT_FAILURE : EXIT_SUCCESS;
}
