#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *soname, const char *const *names, void *functions)
{
#ifdef STATIC_BUILD // where dlopen would bring in a second C library, of any version
    (void)soname, (void)names, (void)functions;
    return false;
#else
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL), *function = handle;
    for (size_t i = 0; function && names[i]; i++) {
        function = dlsym(handle, names[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return function;
#endif
}
