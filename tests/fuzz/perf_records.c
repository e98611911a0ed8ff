// Fuzzes the decoding of perf_event records. The first word picks the event's attributes.

#include "base/cursor.h"
#include "base/memory.h"
#include "sample/decode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct perf_event_attr attributes = {.sample_type = cursor_u32(&input)};
    attributes.sample_max_stack = cursor_u32(&input);
    AUTO_FREE void *record = memcpy(must_allocate(input.left, 1), input.next, input.left);

    struct event event;
    struct event_registers registers;
    if (decode_record(&attributes, record, input.left, &event, &registers)) {
        CLEANUP(arena_deinit) struct arena storage = {0};
        decode_detach(&event, &storage);
    }
    return 0;
}
