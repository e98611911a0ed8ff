#include "elf/debug_server.h"

#include <pthread.h>

#include "base/library.h"
#include "elf/debug_file.h"

#define LIBRARY "libdebuginfod.so.1"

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

int debug_server_fetch(const uint8_t *build_id, size_t size, atomic_bool *is_cancelled)
{
    void *client = load() ? library.begin() : NULL;
    if (!client)
        return -1;
    cancellation = is_cancelled;
    library.set_progress(client, should_stop);
    AUTO_CLOSE int descriptor = library.find(client, build_id, size, NULL);
    library.end(client);
    return debug_file_has_build_id(descriptor, build_id, size) ? take_descriptor(&descriptor) : -1;
}
