// HotSpot, the JVM of OpenJDK. Its frames are all on the thread's own stack, so no sample is held
// for it: the code cache says how large each is, and which methods it runs.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;
