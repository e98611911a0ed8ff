#include "elf/debug_server.h"

#include <string.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/thread.h"
#include "elf/debug_file.h"

#define LIBRARY "libdebuginfod.so.1"

// The library asks once a second whether to stop.
#define STOPPING_TIME (1500 * MILLISECOND)

static struct {
    void *(*begin)(void);
    int (*find)(void *client, const unsigned char *build_id, int size, char **path);
    void (*set_progress)(void *client, int (*progress)(void *client, long done, long total));
    void (*end)(void *client);
} library;

static bool is_loaded;

static void load_once(void)
{
    static const char *const names[] = {"debuginfod_begin", "debuginfod_find_debuginfo",
                                        "debuginfod_set_progressfn", "debuginfod_end", NULL};
    is_loaded = library_load(LIBRARY, names, &library);
}

static bool load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return is_loaded;
}

bool debug_server_check(struct error *error)
{
#ifdef STATIC_BUILD
    error_set(error, "cannot use debuginfod: a static flamewalk cannot load " LIBRARY);
    return error_suggest(error, "fetch the files with debuginfod-find, and use --debug-dir");
#endif
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        error_set(error, "cannot use debuginfod: DEBUGINFOD_URLS names no server");
        return error_suggest(error, "set DEBUGINFOD_URLS to your distribution's server");
    }
    if (!load()) {
        error_set(error, "cannot use debuginfod: " LIBRARY " is not installed");
        return error_suggest(error, "install libdebuginfod1 (Debian, Ubuntu) or "
                                    "elfutils-debuginfod-client (Fedora)");
    }
    return true;
}

static _Thread_local atomic_bool *cancellation;

static int should_stop(void *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    return *cancellation;
}

struct request {
    atomic_bool *is_cancelled;
    int descriptor;
    size_t size;
    uint8_t build_id[];
};

static void *run_request(void *context)
{
    struct request *request = context;
    void *client = library.begin();
    if (!client)
        return NULL;
    cancellation = request->is_cancelled;
    library.set_progress(client, should_stop);
    request->descriptor = library.find(client, request->build_id, request->size, NULL);
    library.end(client);
    return NULL;
}

// Newer versions of the library do not ask whether to stop until a server has answered. So a
// request that outlasts its cancellation, which comes only as the profiler ends, is left behind.
static bool wait_for_request(pthread_t thread, atomic_bool *is_cancelled)
{
    for (bool was_cancelled = false; !was_cancelled;) {
        was_cancelled = *is_cancelled;
        struct timespec deadline = clock_to_timespec(clock_read(CLOCK_REALTIME) + STOPPING_TIME);
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return true;
    }
    pthread_detach(thread);
    return false;
}

int debug_server_fetch(const uint8_t *build_id, size_t size, atomic_bool *is_cancelled)
{
    AUTO_FREE struct request *request = must_allocate(1, sizeof *request + size);
    *request = (struct request){is_cancelled, -1, size};
    memcpy(request->build_id, build_id, size);
    pthread_t thread;
    if (!load() || !thread_start(&thread, "debuginfod", run_request, request, &(struct error){0}))
        return -1;
    if (!wait_for_request(thread, is_cancelled)) {
        request = NULL; // the thread still uses it
        return -1;
    }
    AUTO_CLOSE int descriptor = request->descriptor;
    return debug_file_has_build_id(descriptor, build_id, size) ? take_descriptor(&descriptor) : -1;
}
