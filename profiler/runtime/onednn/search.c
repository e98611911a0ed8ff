#include "runtime/onednn/search.h"

#include <sys/param.h>

enum {
    PAGE = 4096,
    STACK_WORDS = 1024,
    NODE_WORDS = 256, // read from where a pointer leads
    MOST_QUEUED = 1 << 16,
    COSTS = 24,
    STATIC_COST = 8, // of starting from the library's variables, which own the GEMM kernels
    MOST_STATIC_BYTES = 256 << 10,
    LOWEST_ADDRESS = 1 << 16,
    ADDRESS_BITS = 47,
};

struct search {
    struct generator_search *request;
    struct map queued;
    struct {
        VECTOR(uint64_t) addresses;
        size_t taken;
    } queues[COSTS]; // the cheapest is visited first
};

static void enqueue(struct search *search, uint64_t address, size_t cost)
{
    if (cost >= COSTS || search->queued.count >= MOST_QUEUED || map_get(&search->queued, address))
        return;
    map_put(&search->queued, address, true);
    vector_push(&search->queues[cost].addresses, address);
}

// An object's size is unknown, so the further a word is from its start, the more it costs.
static void follow(struct search *search, uint64_t word, size_t cost, size_t distance)
{
    const struct generator_library *library = &search->request->classes->library;
    if (word % sizeof word == 0 && word >= LOWEST_ADDRESS && !(word >> ADDRESS_BITS) &&
        (word < library->start || word >= library->end))
        enqueue(search, word, cost + 64 - __builtin_clzll(1 + distance / 8));
}

// The thread's own stack has moved on since the sample, so that comes from the copy.
static size_t read_node(const struct generator_search *request, uint64_t address, uint64_t *words)
{
    const struct runtime_walk *walk = request->walk;
    size_t count = 0, size = 0;
    while (count < NODE_WORDS &&
           walk->read_stack(walk->context, address + count * sizeof *words, &words[count]))
        count++;
    if (count)
        return count;
    while (size < NODE_WORDS * sizeof *words && walk->is_resident(walk->context, address + size))
        size += MIN(PAGE - (address + size) % PAGE, NODE_WORDS * sizeof *words - size);
    return size && remote_read(request->memory, address, words, size) ? size / sizeof *words : 0;
}

// Returns whether the kernel's generator is here.
static bool visit(struct search *search, uint64_t address, size_t cost)
{
    struct generator_search *request = search->request;
    uint64_t words[NODE_WORDS];
    size_t count = read_node(request, address, words);
    const struct generator_library *library = &request->classes->library;
    bool is_static = address >= library->data_start && address < library->data_end;
    // One of the library's own objects is almost as good a start as the stack.
    if (count && !is_static && generator_may_be_vtable(request->classes, words[0]))
        cost /= 4;
    for (size_t i = 0, distance = 0; i < count; i++) {
        struct generator generator;
        if (generator_may_be_vtable(request->classes, words[i]) &&
            generator_read(request->classes, request->memory, address + i * sizeof *words, words[i],
                           &generator)) {
            vector_push(&request->found, generator);
            uint64_t pc = unwind_frame_address(&request->walk->frames[request->host]);
            return pc - generator.code < generator.code_size;
        }
        follow(search, words[i], cost + 1, is_static ? 0 : distance);
        distance += words[i] != 0; // tables of kernels are sparse
    }
    return false;
}

static void add_roots(struct search *search)
{
    const struct generator_search *request = search->request;
    const struct runtime_walk *walk = request->walk;
    for (size_t i = 0; request->thread->registers && i < UNWIND_MAX_REGISTERS; i++)
        follow(search, request->thread->registers[i], 0, 0);
    // The registers that the kernel has saved lie just below its caller's frame.
    const struct unwind_frame *frame = &walk->frames[request->host];
    uint64_t start = MAX(frame[1].sp - 8 * sizeof start, frame->sp), word;
    for (size_t i = 0;
         i < STACK_WORDS && walk->read_stack(walk->context, start + i * sizeof word, &word); i++)
        follow(search, word, 0, i / 4);

    const struct generator_library *library = &request->classes->library;
    for (uint64_t offset = 0;
         offset < MIN(library->data_end - library->data_start, MOST_STATIC_BYTES);
         offset += NODE_WORDS * sizeof word)
        enqueue(search, library->data_start + offset, STATIC_COST);
}

void generator_search_run(struct generator_search *request)
{
    struct search search = {.request = request};
    add_roots(&search);
    for (size_t steps = 0; steps < request->most_steps && !request->memory->timed_out; steps++) {
        size_t cost = 0;
        while (cost < COSTS && search.queues[cost].taken == search.queues[cost].addresses.count)
            cost++;
        if (cost == COSTS ||
            visit(&search, search.queues[cost].addresses.items[search.queues[cost].taken++], cost))
            break;
    }
    array_for_each (queue, search.queues)
        vector_deinit(&queue->addresses);
    map_deinit(&search.queued);
}
