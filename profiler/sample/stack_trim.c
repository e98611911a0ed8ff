#include "sample/stack_trim.h"

#include <string.h>

#include "base/memory.h"
#include "process/status.h"

enum {
    MARGIN = 256, // is kept, since entry code moves the stack pointer up a little

    // /proc is read after this many misses, and again each time that they double.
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

// By now /proc may speak of another program than the sample does.
static void learn(struct stack_start *start, const struct event_sample *sample)
{
    uint64_t address = status_start_stack(start->pid), words[2];
    const uint8_t *bytes = find_in_copy(sample, address);
    if (!bytes)
        return;
    memcpy(words, bytes, sizeof words);
    if (words[0] < MOST_ARGUMENTS && words[1] - address < MOST_ARGUMENT_BYTES)
        *start = (struct stack_start){start->pid, 0, address, {words[0], words[1]}};
}

void stack_trim(struct stack_trimmer *trimmer, struct event *event)
{
    struct event_sample *sample = &event->sample;
    if (event->tid != event->pid || !sample->registers || !sample->stack_size)
        return;
    struct stack_start *start = &trimmer->starts[event->pid % ARRAY_LENGTH(trimmer->starts)];
    if (start->pid != event->pid)
        *start = (struct stack_start){.pid = event->pid};

    // An exec moves or changes the arguments, so no record of it is needed.
    const uint8_t *bytes = start->address ? find_in_copy(sample, start->address) : NULL;
    if (bytes && !memcmp(bytes, start->arguments, sizeof start->arguments)) {
        start->misses = 0;
        sample->trimmed_size = sample->stack_size - (bytes - sample->stack) - MARGIN;
        sample->stack_size -= sample->trimmed_size;
    } else if (++start->misses >= MISSES_TO_READ && !(start->misses & (start->misses - 1))) {
        learn(start, sample);
    }
}
