// Shared libraries that few runs need, loaded on first use so that the others do not pay for them.
#pragma once

#include <stdbool.h>

// Looks up each of `names`, which ends with null, and fills `functions`: a struct of as many
// function pointers. Fails if the library or any of them is missing, and always in a static build.
bool library_load(const char *soname, const char *const *names, void *functions);
