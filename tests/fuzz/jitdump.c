// Fuzzes the parser of jitdump files, both with a sound header and with the input's own.
#include "jitmap_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t header[10] = {0x4a695444, 1, sizeof header};
    exercise(&jitmap_jitdump, header, sizeof header, data, size);
    exercise(&jitmap_jitdump, header, 0, data, size);
    return 0;
}
