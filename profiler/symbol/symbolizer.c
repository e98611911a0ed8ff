#include "symbol/symbolizer.h"

#include <sys/eventfd.h>

#include "base/ranges.h"
#include "base/thread.h"

// Answers are handed back this many at a time, so that a long batch shows progress.
#define ANSWERS_PER_HANDOVER 256

typedef VECTOR(struct symbol_request) request_list;

struct symbolizer {
    pthread_t thread;
    int done;                      // an eventfd
    struct kernel_symbols *kernel; // used only by the symbolizer thread
    request_list unsent;           // used only by the thread that asks

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t changed;
    request_list asked, answered;
    size_t unanswered;
    bool is_stopping;
};

static void move_requests(request_list *to, request_list *from)
{
    if (!to->count) {
        request_list empty = *to;
        *to = *from;
        *from = empty;
    }
    vector_for_each (request, from)
        vector_push(to, *request);
    from->count = 0;
}

static void free_requests(request_list *requests)
{
    vector_for_each (request, requests) {
        binary_release(request->binary);
        if (request->is_named)
            free((void *)request->symbol.calls);
    }
    vector_deinit(requests);
}

static void answer(struct symbolizer *symbolizer, struct symbol_request *request)
{
    struct binary *binary = request->binary;
    if (binary && !binary->symbols) {
        binary->symbols = symbols_create(binary);
        binary->destroy_symbols = symbols_destroy;
    }
    request->is_named =
        binary ? symbols_find(binary->symbols, request->address, &request->symbol)
               : kernel_symbols_find(symbolizer->kernel, request->address, &request->symbol);
    request->is_provisional = binary && symbols_are_provisional(binary->symbols);
    request->is_hidden =
        !binary && !request->is_named && kernel_symbols_are_hidden(symbolizer->kernel);
    if (request->is_named) { // the next search reuses the array
        size_t size = request->symbol.count * sizeof *request->symbol.calls;
        request->symbol.calls = memcpy(must_have(malloc(size)), request->symbol.calls, size);
    }
}

static void hand_over(struct symbolizer *symbolizer, request_list *done)
{
    LOCK(&symbolizer->lock);
    symbolizer->unanswered -= done->count;
    move_requests(&symbolizer->answered, done);
    if (!symbolizer->unanswered)
        eventfd_write(symbolizer->done, 1);
}

static bool take_work(struct symbolizer *symbolizer, request_list *work)
{
    LOCK(&symbolizer->lock);
    while (!symbolizer->asked.count && !symbolizer->is_stopping)
        pthread_cond_wait(&symbolizer->changed, &symbolizer->lock);
    if (!symbolizer->is_stopping)
        move_requests(work, &symbolizer->asked);
    return work->count;
}

static void *run(void *context)
{
    struct symbolizer *symbolizer = context;
    request_list work = {0}, done = {0};
    struct ranges order = {0};
    for (; take_work(symbolizer, &work); work.count = order.count = 0) {
        // Neighbouring addresses need the same parts of the same tables.
        for (size_t i = 0; i < work.count; i++)
            ranges_add(&order, work.items[i].address, 0, i);
        ranges_sort(&order);
        vector_for_each (next, &order) {
            answer(symbolizer, &work.items[next->id]);
            vector_push(&done, work.items[next->id]);
            if (done.count == ANSWERS_PER_HANDOVER || next == &vector_last(&order))
                hand_over(symbolizer, &done);
        }
    }
    vector_deinit(&order);
    vector_deinit(&work);
    vector_deinit(&done);
    return NULL;
}

struct symbolizer *symbolizer_create(struct error *error)
{
    struct symbolizer *symbolizer = must_allocate(1, sizeof *symbolizer);
    symbolizer->kernel = kernel_symbols_create();
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_cond_init(&symbolizer->changed, NULL);
    symbolizer->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (symbolizer->done < 0)
        error_set(error, "cannot make an eventfd: %m");
    else if (thread_start(&symbolizer->thread, "symbolizer", run, symbolizer, error))
        return symbolizer;
    kernel_symbols_destroy(symbolizer->kernel);
    close_indirect(&symbolizer->done);
    free(symbolizer);
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_stopping = true;
    pthread_cond_broadcast(&symbolizer->changed);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_join(symbolizer->thread, NULL);

    free_requests(&symbolizer->unsent);
    free_requests(&symbolizer->asked);
    free_requests(&symbolizer->answered);
    kernel_symbols_destroy(symbolizer->kernel);
    close_indirect(&symbolizer->done);
    pthread_cond_destroy(&symbolizer->changed);
    pthread_mutex_destroy(&symbolizer->lock);
    free(symbolizer);
}

void symbolizer_ask(struct symbolizer *symbolizer, struct symbol_request request)
{
    binary_retain(request.binary);
    vector_push(&symbolizer->unsent, request);
}

void symbolizer_send(struct symbolizer *symbolizer)
{
    if (!symbolizer->unsent.count)
        return;
    LOCK(&symbolizer->lock);
    symbolizer->unanswered += symbolizer->unsent.count;
    move_requests(&symbolizer->asked, &symbolizer->unsent);
    pthread_cond_broadcast(&symbolizer->changed);
}

int symbolizer_descriptor(const struct symbolizer *symbolizer)
{
    return symbolizer->done;
}

void symbolizer_collect(struct symbolizer *symbolizer,
                        void (*take)(const struct symbol_request *answer))
{
    pthread_mutex_lock(&symbolizer->lock);
    request_list answered = symbolizer->answered;
    symbolizer->answered = (request_list){0};
    if (answered.count)
        eventfd_read(symbolizer->done, &(eventfd_t){0});
    pthread_mutex_unlock(&symbolizer->lock);

    vector_for_each (request, &answered)
        take(request);
    free_requests(&answered);
}
