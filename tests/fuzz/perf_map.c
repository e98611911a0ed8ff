// Fuzzes the reader of perf maps.
#include "jitmap_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise(JITMAP_PERF_MAP, "", 0, data, size);
    return 0;
}
