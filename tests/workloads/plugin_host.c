// Runs each library in turn and prints where it was. An argument "!COMMAND" is run by the shell.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        if (arguments[i][0] == '!') {
            if (system(arguments[i] + 1) != 0)
                return 1;
            continue;
        }
        void *library = dlopen(arguments[i], RTLD_NOW);
        void (*run)(void) = library ? dlsym(library, "run") : NULL;
        if (!run)
            return 1;
        printf("%p\n", run);
        run();
        dlclose(library);
    }
    return 0;
}
