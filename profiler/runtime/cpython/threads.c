#include "runtime/cpython/threads.h"

#include "base/hash.h"

enum {
    MOST_INTERPRETERS = 64,
    MOST_STATES = 1 << 16,
    DESCRIPTOR_SIZE = 4096, // no `struct pthread` is larger, and no two are nearer
};

struct listed_state {
    uint64_t address, interpreter, descriptor, tid;
    bool is_settled; // it has been seen to run a frame, so its own thread has taken it over
};

uint64_t cpython_current_frame(struct cpython_heap *heap, uint64_t state)
{
    const struct cpython_layout *layout = &heap->layout;
    if (layout->thread_frame)
        return remote_u64(heap->memory, state + layout->thread_frame);
    uint64_t cframe = remote_u64(heap->memory, state + layout->thread_cframe);
    return cframe ? remote_u64(heap->memory, cframe + layout->cframe_frame) : 0;
}

static void read_owner(struct cpython_heap *heap, struct listed_state *state)
{
    const struct cpython_layout *layout = &heap->layout;
    bool is_there =
        remote_u64(heap->memory, state->address + layout->thread_interpreter) == state->interpreter;
    state->descriptor =
        is_there ? remote_u64(heap->memory, state->address + layout->thread_descriptor) : 0;
    state->tid = is_there && layout->thread_tid
                     ? remote_u64(heap->memory, state->address + layout->thread_tid)
                     : 0;
    state->is_settled = !is_there || cpython_current_frame(heap, state->address);
}

static bool is_owner(const struct listed_state *state, const struct runtime_thread *thread)
{
    if (thread->descriptor)
        return thread->descriptor - state->descriptor < DESCRIPTOR_SIZE;
    return state->tid == (uint64_t)thread->inner_tid;
}

// The one after `interpreter`, or after 0 the first.
static uint64_t next_interpreter(struct cpython_heap *heap, uint64_t interpreter)
{
    const struct cpython_layout *layout = &heap->layout;
    return remote_u64(heap->memory, interpreter ? interpreter + layout->interpreter_next
                                                : layout->runtime + layout->runtime_interpreters);
}

static uint64_t read_signature(struct cpython_heap *heap)
{
    uint64_t signature = 1, interpreter = 0;
    for (int i = 0; i < MOST_INTERPRETERS && (interpreter = next_interpreter(heap, interpreter));
         i++)
        signature =
            hash_number(signature ^
                        remote_u64(heap->memory, interpreter + heap->layout.interpreter_threads)) +
            remote_u64(heap->memory, interpreter + heap->layout.interpreter_thread_serial);
    return signature;
}

// Returns false if another thread changed a list meanwhile.
static bool read_lists(struct cpython_threads *threads, struct cpython_heap *heap)
{
    const struct cpython_layout *layout = &heap->layout;
    threads->states.count = 0;
    uint64_t interpreter = 0;
    for (int i = 0; i < MOST_INTERPRETERS && (interpreter = next_interpreter(heap, interpreter));
         i++) {
        for (uint64_t state = remote_u64(heap->memory, interpreter + layout->interpreter_threads);
             state; state = remote_u64(heap->memory, state + layout->thread_next)) {
            if (threads->states.count == MOST_STATES ||
                remote_u64(heap->memory, state + layout->thread_interpreter) != interpreter)
                return false;
            vector_push(&threads->states, (struct listed_state){state, .interpreter = interpreter});
            read_owner(heap, &vector_last(&threads->states));
        }
    }
    return !heap->memory->failed;
}

static size_t match(struct cpython_threads *threads, struct cpython_heap *heap,
                    const struct runtime_thread *thread, bool checks_unsettled,
                    uint64_t states[CPYTHON_MAX_STATES])
{
    size_t count = 0;
    vector_for_each (state, &threads->states) {
        if (!is_owner(state, thread) && !(checks_unsettled && !state->is_settled))
            continue;
        // It may have been freed since it was listed.
        read_owner(heap, state);
        heap->memory->failed = false;
        if (is_owner(state, thread) && state->is_settled && count < CPYTHON_MAX_STATES)
            states[count++] = state->address;
    }
    return count;
}

size_t cpython_threads_find(struct cpython_threads *threads, struct cpython_heap *heap,
                            const struct runtime_thread *thread,
                            uint64_t states[CPYTHON_MAX_STATES])
{
    uint64_t signature = read_signature(heap);
    if (signature != threads->signature)
        threads->signature = read_lists(threads, heap) ? signature : 0;
    size_t count =
        match(threads, heap, thread, false, states) ?: match(threads, heap, thread, true, states);
    heap->memory->failed = !count && !threads->signature;
    return count;
}
