// The names of the routines that share the "StubRoutines" blobs: intrinsics, and the call stub.
#pragma once

#include "runtime/hotspot/jvm.h"
#include "runtime/script_stack.h"

struct hotspot_stub {
    uint64_t start, end;
    struct script_function *name;
};

// Null if there is none, or if libjvm.so is stripped. It lasts until the next call.
const struct hotspot_stub *hotspot_stub_at(struct hotspot_jvm *jvm, uint64_t address);

void hotspot_stubs_forget(struct hotspot_jvm *jvm);
