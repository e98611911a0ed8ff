// Why the kernel refused to sample, and the exact remedy.
#pragma once

#include "sample/counter.h"

// What was being asked for.
enum refusal {
    REFUSED_OWN_PROCESS, // user-space samples of the profiler itself: the least there is
    REFUSED_KERNEL,
    REFUSED_OTHER_PROCESS,
    REFUSED_CGROUP,
    REFUSED_MACHINE,
    REFUSED_RING,
};

// `cause` is an errno. Returns false.
bool refusal_explain(int cause, enum refusal refusal, const struct counter *counter,
                     struct error *error);
