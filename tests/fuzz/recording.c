// Fuzzes the recording's reader. The input is tried as a file and, since a fuzzer will not find a
// checksum, as the records of one block.

#include "profile/recording.h"
#include "profile/block.h"
#include "profile/quality.h"

static void read_and_use(const uint8_t *bytes, size_t size, uint32_t time_slices)
{
    static FILE *sink;
    if (!sink)
        sink = fopen("/dev/null", "we");
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct read_request request = {.time_slices = time_slices};
    if (!recording_read(&profile, bytes, size, "input", &request, &(struct error){0}))
        return;
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, &profile);
    recording_write(&profile, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ZSTD_CCtx *zstd;
    if (!zstd)
        zstd = ZSTD_createCCtx();
    if (recording_detect(data, size))
        read_and_use(data, size, 0);
    CLEANUP(buffer_deinit) struct buffer block = {0};
    block_encode(zstd, 1, 0, &(struct buffer){(uint8_t *)data, size, size}, &block);
    read_and_use(block.bytes, block.size, size % 3);
    return 0;
}
