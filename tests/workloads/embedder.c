// Runs Nest in a JVM of its own, and has its own use for SIGQUIT: it exits with 3.

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// What little of the Java Native Interface this needs, by the functions' places in its table.
enum {
    FIND_CLASS = 6,
    GET_STATIC_METHOD = 113,
    CALL_STATIC_VOID = 141,
    NEW_STRING = 167,
    NEW_ARRAY = 172,
};

typedef void *(*const *const *environment)();

static void quit(int signal)
{
    _exit(signal);
}

// Usage: embedder LIBJVM
int main(int argc, char **argv)
{
    int (*create)(void **, environment *, void *) =
        dlsym(dlopen(argv[argc - 1], RTLD_NOW), "JNI_CreateJavaVM");
    struct {
        int version, option_count;
        void *options;
        char ignores_unknown;
    } arguments = {0x10008, 0, NULL, 0};
    environment java;
    if (!create || create(&(void *){0}, &java, &arguments))
        return 1;
    signal(SIGQUIT, quit);
    void *nest = (*java)[FIND_CLASS](java, "Nest");
    void *words = (*java)[NEW_ARRAY](java, 1, (*java)[FIND_CLASS](java, "java/lang/String"),
                                     (*java)[NEW_STRING](java, "400"));
    (*java)[CALL_STATIC_VOID](
        java, nest, (*java)[GET_STATIC_METHOD](java, nest, "main", "([Ljava/lang/String;)V"),
        words);
    return 0;
}
