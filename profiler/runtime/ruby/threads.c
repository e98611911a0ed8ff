#include "runtime/ruby/threads.h"

enum {
    MOST_THREADS = 1 << 16,
    DESCRIPTOR_SIZE = 4096, // no `struct pthread` is larger, and no two are nearer

    SEARCH_STEPS = 64, // in one sample

    // A library's own thread is never found. After this many tries it is searched for only once
    // in as many of its samples.
    EAGER_SEARCHES = 32,
};

void ruby_threads_deinit(struct ruby_threads *threads)
{
    map_deinit(&threads->by_native);
    map_deinit(&threads->misses);
}

// The VM and its main thread point at each other.
static uint64_t find_vm(struct ruby_range search, struct ruby_heap *heap)
{
    struct remote *memory = heap->memory;
    for (uint64_t offset = 0; offset < search.size && !memory->failed; offset += sizeof offset) {
        uint64_t vm = remote_u64(memory, search.start + offset);
        uint64_t thread = vm ? remote_u64(memory, vm + heap->layout.vm_main_thread) : 0;
        if (thread && remote_u64(memory, thread + heap->layout.thread_vm) == vm)
            return vm;
        memory->failed = memory->timed_out; // it follows pointers on trial
    }
    return 0;
}

static bool is_thread(const struct ruby_threads *threads, struct ruby_heap *heap, uint64_t address)
{
    return address && remote_u64(heap->memory, address + heap->layout.thread_vm) == threads->vm;
}

// Under the M:N scheduler, a Ruby thread has a native one only while it runs.
static uint64_t native_of(struct ruby_heap *heap, uint64_t thread)
{
    return heap->layout.thread_native
               ? remote_u64(heap->memory, thread + heap->layout.thread_native)
               : thread;
}

// A thread's context, if it runs on the sampled one. It may have been freed since it was listed,
// and one that has ended has no frames.
static uint64_t context_on(const struct ruby_threads *threads, struct ruby_heap *heap,
                           uint64_t thread, const struct runtime_thread *sampled)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t native = is_thread(threads, heap, thread) ? native_of(heap, thread) : 0;
    bool is_same =
        native &&
        (sampled->descriptor
             ? sampled->descriptor - remote_u64(memory, native + layout->native_descriptor) <
                   DESCRIPTOR_SIZE
             : (int)remote_u32(memory, native + layout->native_tid) == sampled->inner_tid);
    uint64_t context = is_same ? remote_u64(memory, thread + layout->thread_context) : 0;
    if (context && !remote_u64(memory, context + layout->context_frame))
        context = 0;
    memory->failed = memory->timed_out;
    return context;
}

// A descriptor's key is the number of its page, which the sampled address is in or just past.
static uint64_t find_known(const struct ruby_threads *threads, struct ruby_heap *heap,
                           const struct runtime_thread *sampled)
{
    const struct map *known = &threads->by_native;
    uint64_t page = sampled->descriptor / DESCRIPTOR_SIZE;
    if (!sampled->descriptor)
        return context_on(threads, heap, map_get(known, sampled->inner_tid), sampled);
    return context_on(threads, heap, map_get(known, page), sampled)
               ?: context_on(threads, heap, map_get(known, page - 1), sampled);
}

// Notes where a thread runs, and returns its context if it is the sampled one.
static uint64_t visit(struct ruby_threads *threads, struct ruby_heap *heap, uint64_t thread,
                      const struct runtime_thread *sampled)
{
    const struct ruby_layout *layout = &heap->layout;
    uint64_t native = native_of(heap, thread);
    if (!native)
        return 0;
    if (threads->by_native.count >= MOST_THREADS)
        map_deinit(&threads->by_native);
    map_put(&threads->by_native,
            sampled->descriptor
                ? remote_u64(heap->memory, native + layout->native_descriptor) / DESCRIPTOR_SIZE
                : remote_u32(heap->memory, native + layout->native_tid),
            thread);
    return context_on(threads, heap, thread, sampled);
}

// Lists are rings of nodes, and a thread's node is its first field.
static uint64_t node_before(struct ruby_heap *heap, uint64_t node)
{
    return remote_u64(heap->memory, node + sizeof node);
}

// Looks at the newest thread, and then at some more of all. Those may be thousands, so the next
// search goes on from there. Sets `*is_over` if it reached their end.
static uint64_t search(struct ruby_threads *threads, struct ruby_heap *heap,
                       const struct runtime_thread *sampled, bool *is_over)
{
    struct remote *memory = heap->memory;
    // A ractor's layout depends on the C library. The main ractor and its main thread are listed
    // first, which shows how far a ractor's list of threads is from its own node.
    uint64_t ractors = threads->vm + heap->layout.vm_ractors;
    uint64_t head =
        node_before(heap, remote_u64(memory, threads->vm + heap->layout.vm_main_thread));
    uint64_t distance = head - remote_u64(memory, ractors), newest = node_before(heap, head);
    *is_over = !head; // the VM is still starting
    uint64_t context = is_thread(threads, heap, newest) ? visit(threads, heap, newest, sampled) : 0;
    for (int step = 0; step < SEARCH_STEPS && !context && !*is_over && !memory->timed_out; step++) {
        if (is_thread(threads, heap, threads->next_thread)) {
            context = visit(threads, heap, threads->next_thread, sampled);
            threads->next_thread = node_before(heap, threads->next_thread);
            continue;
        }
        uint64_t ractor = remote_u64(memory, threads->next_ractor ?: ractors);
        *is_over = !ractor || ractor == ractors;
        threads->next_ractor = *is_over ? 0 : ractor;
        threads->next_thread = *is_over ? 0 : node_before(heap, ractor + distance);
    }
    memory->failed = memory->timed_out;
    return context;
}

// A fiber's innermost tag lies on its native stack, and the kernel's copy of a stack ends at the
// guard page of the next. A fiber that has given up its stack has no frames.
static bool is_sampled(struct ruby_heap *heap, uint64_t context,
                       const struct runtime_thread *thread)
{
    struct remote *memory = heap->memory;
    bool is_here =
        context &&
        remote_u64(memory, context + heap->layout.context_tag) - thread->sp < thread->stack_size &&
        remote_u64(memory, context + heap->layout.context_frame);
    memory->failed = memory->timed_out;
    return is_here;
}

uint64_t ruby_threads_find(struct ruby_threads *threads, struct ruby_heap *heap,
                           const struct runtime_thread *thread)
{
    if (is_sampled(heap, threads->last_context, thread))
        return threads->last_context;
    if (!threads->vm && !(threads->vm = find_vm(threads->vm_search, heap)))
        return 0;
    uint64_t context = find_known(threads, heap, thread);
    uint64_t misses = map_get(&threads->misses, thread->tid);
    bool is_absent = false;
    bool searches = misses < EAGER_SEARCHES || misses % EAGER_SEARCHES == 0;
    if (!context && searches) {
        // A search that is under way may have passed this thread's place before it was there.
        bool is_under_way = threads->next_ractor;
        context = search(threads, heap, thread, &is_absent);
        if (!context && is_absent && is_under_way)
            context = search(threads, heap, thread, &is_absent);
    }
    if (threads->misses.count >= MOST_THREADS)
        map_deinit(&threads->misses);
    if (!context && (is_absent || !searches))
        map_put(&threads->misses, thread->tid, misses + 1);
    else if (context && misses)
        map_remove(&threads->misses, thread->tid);
    heap->memory->failed |= !context && !is_absent;
    return threads->last_context = context;
}
