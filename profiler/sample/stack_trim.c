#include "sample/stack_trim.h"

#include <string.h>

#include "base/memory.h"
#include "process/status.h"

enum {
    MARGIN = 256, // is kept, since entry code moves the stack pointer up a little

    // The kernel is asked after this many misses, and again each time that they double.
    MISSES_TO_READ = 16,

    MOST_ARGUMENTS = 1 << 20,
    MOST_ARGUMENT_BYTES = 8 << 20,
};

// The bytes of the copy from `address` on, or null unless there is something there to cut.
static const uint8_t *find_in_copy(const struct event_sample *sample, uint64_t address)
{
    uint64_t offset = address - sample->registers->stack_pointer;
    return offset < sample->stack_size && sample->stack_size - offset > MARGIN
               ? sample->stack + offset
               : NULL;
}

// By now the kernel may speak of another program than the sample does, so the copy must bear it
// out. A main thread's stack starts with argc and argv[0]. In a descriptor, an empty list points at
// itself.
static void learn(struct stack_top *top, const struct event *event)
{
    bool is_main = event->tid == event->pid;
    uint64_t address = is_main ? status_start_stack(top->tid) : status_thread_descriptor(top->tid);
    const uint8_t *bytes = find_in_copy(&event->sample, address);
    if (!bytes)
        return;
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    if (is_main ? words[0] < MOST_ARGUMENTS && words[1] - address < MOST_ARGUMENT_BYTES
                : words[0] == address)
        *top = (struct stack_top){top->tid, 0, address, {words[0], words[1]}};
}

void stack_trim(struct stack_trimmer *trimmer, struct event *event)
{
    struct event_sample *sample = &event->sample;
    if (!sample->registers || !sample->stack_size)
        return;
    struct stack_top *top = &trimmer->tops[event->tid % ARRAY_LENGTH(trimmer->tops)];
    if (top->tid != event->tid)
        *top = (struct stack_top){.tid = event->tid};

    // An exec moves or changes the mark, so no record of it is needed.
    const uint8_t *bytes = top->address ? find_in_copy(sample, top->address) : NULL;
    if (bytes && !memcmp(bytes, top->mark, sizeof top->mark)) {
        top->misses = 0;
        sample->trimmed_size = sample->stack_size - (bytes - sample->stack) - MARGIN;
        sample->stack_size -= sample->trimmed_size;
    } else if (++top->misses >= MISSES_TO_READ && !(top->misses & (top->misses - 1))) {
        learn(top, event);
    }
}
