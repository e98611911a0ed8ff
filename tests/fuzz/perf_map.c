// Fuzzes the parser of perf maps.
#include "jitmap_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise(&jitmap_perf_map, "", 0, data, size);
    return 0;
}
