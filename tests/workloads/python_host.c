// A program that embeds CPython. Usage: python_host LIBRARY SCRIPT [ARGUMENT...]

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    if (!run) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    argv[1] = argv[0];
    return run(argc - 1, argv + 1) != 0;
}
