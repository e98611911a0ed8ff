#include "elf/debug_search.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "elf/debug_file.h"
#include "elf/debug_server.h"

#define MAX_DOWNLOADS 4 // at once

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static unsigned searches, downloads;
static atomic_bool is_cancelled;

__attribute__((constructor)) static void init_condition(void)
{
    thread_condition_init(&changed);
}

static int download(struct binary *binary, const uint8_t *build_id, size_t size)
{
    if (!size || !binary->debug_search || !binary->debug_search->use_debuginfod)
        return -1;
    pthread_mutex_lock(&lock);
    binary->search_state = SEARCH_DOWNLOADING;
    pthread_cond_broadcast(&changed);
    while (downloads == MAX_DOWNLOADS)
        pthread_cond_wait(&changed, &lock);
    downloads++;
    pthread_mutex_unlock(&lock);

    int descriptor = is_cancelled ? -1 : debug_server_fetch(build_id, size, &is_cancelled);
    LOCK(&lock);
    downloads--;
    pthread_cond_broadcast(&changed);
    return descriptor;
}

// dwz may give the path from the directory of the file that refers to it.
static char *resolve_beside(int descriptor, const char *path)
{
    char own[PATH_MAX] = "";
    AUTO_FREE char *link = must_format("/proc/self/fd/%d", descriptor);
    if (path[0] == '/' || readlink(link, own, sizeof own - 1) < 0)
        return must_duplicate(path);
    return must_format("%.*s%s", (int)(text_base_name(own) - own), own, path);
}

static int find_shared(struct binary *binary, struct elf_file *file)
{
    struct cursor link = section_read(elf_file_section(file, ".gnu_debugaltlink"), 0, PATH_MAX);
    const char *stated = cursor_text(&link);
    if (!link.left)
        return -1;
    AUTO_FREE char *path = resolve_beside(file->descriptor, stated);
    int descriptor = debug_file_open_shared(binary, path, link.next, link.left);
    return descriptor >= 0 ? descriptor : download(binary, link.next, link.left);
}

static void *search(void *context)
{
    struct binary *binary = context;
    struct elf_file *file = elf_file_create(binary->descriptor, &binary->stamp);
    if (!elf_file_section(file, ".debug_info")) {
        int found = debug_file_open(binary, file);
        binary->debug_descriptor =
            found >= 0 ? found : download(binary, binary->build_id, binary->build_id_size);
        elf_file_destroy(file);
        file = elf_file_create(binary->debug_descriptor, NULL);
    }
    binary->shared_descriptor = find_shared(binary, file);
    elf_file_destroy(file);

    LOCK(&lock);
    binary->search_state = SEARCH_DONE;
    binary_release(binary);
    searches--;
    pthread_cond_broadcast(&changed);
    return NULL;
}

enum search_state debug_search_run(struct binary *binary, uint64_t timeout)
{
    LOCK(&lock);
    pthread_t thread;
    if (binary->search_state == SEARCH_NOT_STARTED) {
        if (!thread_start(&thread, "debug-search", search, binary_retain(binary),
                          &(struct error){0})) {
            binary_release(binary);
            binary->search_state = SEARCH_DONE;
            return SEARCH_DONE;
        }
        pthread_detach(thread);
        binary->search_state = SEARCH_LOCAL;
        searches++;
    }
    struct timespec deadline = clock_to_timespec(clock_now() + timeout);
    while (binary->search_state == SEARCH_LOCAL &&
           pthread_cond_timedwait(&changed, &lock, &deadline) == 0)
        continue;
    return binary->search_state;
}

void debug_search_wait_for_all(bool cancels)
{
    LOCK(&lock);
    is_cancelled = cancels;
    while (searches)
        pthread_cond_wait(&changed, &lock);
    is_cancelled = false;
}
