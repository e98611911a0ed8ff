#include "symbol/namer.h"

#include "base/clock.h"
#include "base/thread.h"

// Answers are handed back this many at a time, so that a long batch shows progress.
#define JOBS_PER_HANDOVER 256

typedef VECTOR(struct naming_job) job_list;

struct namer {
    pthread_t thread;
    struct kernel_symbols *kernel; // the thread's own
    job_list unsent;               // the asker's own

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t changed;
    job_list asked, answered;
    size_t unanswered;
    bool is_stopping;
};

static void move_jobs(job_list *to, job_list *from)
{
    vector_for_each (job, from)
        vector_push(to, *job);
    from->count = 0;
}

static void keep_calls(struct symbol *symbol)
{
    size_t size = symbol->count * sizeof *symbol->calls;
    symbol->calls = memcpy(must_have(malloc(size)), symbol->calls, size);
}

static void free_jobs(job_list *jobs)
{
    vector_for_each (job, jobs) {
        object_release(job->object);
        if (job->is_named)
            free((void *)job->symbol.calls);
    }
    vector_deinit(jobs);
}

static void destroy_symbols(void *symbols)
{
    symbols_destroy(symbols);
}

static void do_job(struct namer *namer, struct naming_job *job)
{
    struct object *object = job->object;
    if (object && !object->symbols) {
        object->symbols = symbols_create(object);
        object->destroy_symbols = destroy_symbols;
    }
    job->is_named = object ? symbols_find(object->symbols, job->address, &job->symbol)
                           : kernel_symbols_find(namer->kernel, job->address, &job->symbol);
    if (job->is_named)
        keep_calls(&job->symbol);
}

static void hand_over(struct namer *namer, job_list *done)
{
    pthread_mutex_lock(&namer->lock);
    namer->unanswered -= done->count;
    move_jobs(&namer->answered, done);
    if (!namer->unanswered)
        pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
}

static bool take_work(struct namer *namer, job_list *work)
{
    pthread_mutex_lock(&namer->lock);
    while (!namer->asked.count && !namer->is_stopping)
        pthread_cond_wait(&namer->changed, &namer->lock);
    bool has_work = !namer->is_stopping;
    if (has_work)
        move_jobs(work, &namer->asked);
    pthread_mutex_unlock(&namer->lock);
    return has_work;
}

// Neighbouring addresses need the same parts of the same tables.
static int compare_jobs(const void *a, const void *b)
{
    const struct naming_job *left = a, *right = b;
    return left->object != right->object
               ? COMPARE((uintptr_t)left->object, (uintptr_t)right->object)
               : COMPARE(left->address, right->address);
}

static void *run(void *context)
{
    struct namer *namer = context;
    job_list work = {0}, done = {0};
    for (; take_work(namer, &work); work.count = 0) {
        vector_sort(&work, compare_jobs);
        vector_for_each (job, &work) {
            do_job(namer, job);
            vector_push(&done, *job);
            if (done.count == JOBS_PER_HANDOVER || job == &vector_last(&work))
                hand_over(namer, &done);
        }
    }
    vector_deinit(&work);
    vector_deinit(&done);
    return NULL;
}

struct namer *namer_create(struct error *error)
{
    struct namer *namer = must_allocate(1, sizeof *namer);
    namer->kernel = kernel_symbols_create();
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    if (thread_start(&namer->thread, "namer", run, namer, error))
        return namer;
    kernel_symbols_destroy(namer->kernel);
    free(namer);
    return NULL;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->is_stopping = true;
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    pthread_join(namer->thread, NULL);

    free_jobs(&namer->unsent);
    free_jobs(&namer->asked);
    free_jobs(&namer->answered);
    kernel_symbols_destroy(namer->kernel);
    pthread_cond_destroy(&namer->changed);
    pthread_mutex_destroy(&namer->lock);
    free(namer);
}

void namer_ask(struct namer *namer, struct object *object, uint64_t address, uint32_t frame)
{
    vector_push(&namer->unsent, (struct naming_job){
                                    .object = object_retain(object),
                                    .address = address,
                                    .frame = frame,
                                });
}

void namer_exchange(struct namer *namer, uint64_t patience,
                    void (*answer)(void *context, const struct naming_job *job), void *context)
{
    pthread_mutex_lock(&namer->lock);
    if (namer->unsent.count) {
        namer->unanswered += namer->unsent.count;
        move_jobs(&namer->asked, &namer->unsent);
        pthread_cond_broadcast(&namer->changed);
    }
    struct timespec deadline = clock_to_timespec(clock_now() + patience);
    while (patience && namer->unanswered &&
           pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    job_list answered = namer->answered;
    namer->answered = (job_list){0};
    pthread_mutex_unlock(&namer->lock);

    vector_for_each (job, &answered)
        answer(context, job);
    free_jobs(&answered);
}

bool namer_is_kernel_hidden(const struct namer *namer)
{
    return kernel_symbols_are_hidden(namer->kernel);
}
