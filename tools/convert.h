// What `flame` and `export` share: they read profiles, and write them out in other formats.
#pragma once

struct conversion {
    const char *doc;            // as in `struct argp`
    const char *default_output; // or null, if -o is needed
};

int convert_main(int argc, char **argv, const struct conversion *conversion);
