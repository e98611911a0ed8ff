// A call of a function that a language runtime runs, as that runtime's own records give it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// It never changes, and lasts as long as its process.
struct script_function {
    uint64_t serial;                   // never 0, and never used again
    const char *runtime, *name, *file; // the last two are untrusted; `file` may be null
};

struct script_frame {
    const struct script_function *function;
    uint32_t line;    // 0 if unknown
    const char *tier; // a constant, or null
    bool is_inlined;  // in the frame after it

    // The index of the walked frame that runs it, which it stands below. It can be the number of
    // walked frames, if that one was not reached.
    uint32_t host;
    bool is_host; // the walked frame is this function's own machine code, so it is not shown apart
};
