#include "evidence.h"

#include "containers.h"

// Nearby spans are merged, since one longer read of the target costs less than two.
enum {
    LONGEST_SPAN = 1024
};

void unwind_spans_add(struct unwind_spans *spans, uint64_t start, uint64_t size)
{
    struct unwind_span *span = spans->all;
    for (; span->size; span++) {
        uint64_t low = start < span->start ? start : span->start;
        uint64_t end = start + size, span_end = span->start + span->size;
        uint64_t high = end > span_end ? end : span_end;
        if (high - low <= LONGEST_SPAN) {
            *span = (struct unwind_span){low, high - low};
            return;
        }
        if (span == &spans->all[UNWIND_MAX_SPANS - 1])
            break;
    }
    *span = (struct unwind_span){start, size < LONGEST_SPAN ? size : LONGEST_SPAN};
}

bool unwind_spans_hash(const struct unwind_spans *spans, const struct unwind_target *target,
                       uint64_t *hash)
{
    size_t total = 0;
    *hash = 0;
    for (size_t i = 0; i < UNWIND_MAX_SPANS && spans->all[i].size; i++) {
        uint8_t code[LONGEST_SPAN];
        size_t size =
            target->read_code(target->context, spans->all[i].start, code, spans->all[i].size);
        *hash = unwind_hash(*hash, code, size);
        total += size;
    }
    return total > 0;
}
