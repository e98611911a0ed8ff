#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *soname, const char *const *names, void *functions)
{
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL), *function = handle;
    for (size_t i = 0; function && names[i]; i++) {
        function = dlsym(handle, names[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return function;
}
