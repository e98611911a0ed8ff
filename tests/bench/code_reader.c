// How often the code reader agrees with call-frame information that it cannot see, at every
// instruction of real libraries.
//
// Usage: code_reader [LIBRARY [STRIDE]], which also lists every answer that is not right.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../unit/hidden_cfi.h"

static size_t total(const struct verdicts *verdicts)
{
    return verdicts->right + verdicts->wrong + verdicts->declined + verdicts->unjudged;
}

static void show(const char *what, const struct verdicts *verdicts)
{
    printf("  %-17s %7zu %7.2f%% %7.2f%% %7.2f%% %7.2f%%\n", what, total(verdicts),
           verdicts_percent(verdicts, verdicts->right), verdicts_percent(verdicts, verdicts->wrong),
           verdicts_percent(verdicts, verdicts->declined),
           verdicts_percent(verdicts, verdicts->unjudged));
}

static bool measure(struct hidden_cfi_trial trial)
{
    clock_t began = clock();
    if (!hidden_cfi_run(&trial)) {
        printf("%s is not installed\n", trial.library);
        return true;
    }
    double microseconds = 1e6 * (double)(clock() - began) / CLOCKS_PER_SEC;
    const struct verdicts *all = &trial.instructions;
    printf("%s, %s the extents of functions: %.0f us a reading\n", trial.library,
           trial.knows_extents ? "with" : "without",
           microseconds / (double)(total(all) + total(&trial.return_addresses)));
    show("instructions", all);
    show("return addresses", &trial.return_addresses);
    return verdicts_percent(all, all->right) >= 97 && verdicts_percent(all, all->wrong) <= 0.3;
}

int main(int argc, char **argv)
{
#ifndef HAVE_ZYDIS
    return puts("built without Zydis") < 0;
#endif
    const char *libraries[] = {"libc.so.6", "libsqlite3.so.0", "libcrypto.so.3", AARCH64_LIBC};
    size_t count = argc > 1 ? 1 : sizeof libraries / sizeof *libraries;
    bool is_good = true;
    printf("%19s %7s %8s %8s %8s %8s\n", "", "tried", "right", "wrong", "declined", "unjudged");
    for (size_t i = 0; i < 2 * count; i++)
        is_good &= measure((struct hidden_cfi_trial){
            .library = argc > 1 ? argv[1] : libraries[i / 2],
            .knows_extents = i % 2,
            .stride = argc > 2 ? strtoul(argv[2], NULL, 10) : 1,
            .shows_misses = argc > 1,
        });
    return !is_good;
}
