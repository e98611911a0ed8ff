// The stretches of machine code in which a function was sampled, with the samples at each address.
//
// One name may have several: overloads, copies inlined in other functions, and code generated anew.
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbol/symbols.h"

struct excerpt_hit {
    uint64_t address; // that of an instruction if `self` is not 0, and perhaps inside one otherwise
    uint32_t place;
    uint64_t self;
    uint64_t calls; // the weight of what it called
};

struct excerpt {
    uint32_t function;               // the one that holds the code
    uint32_t code;                   // 0 unless the recording has it
    uint32_t tier;                   // string
    bool is_inlined;                 // the name is not that of `function`
    VECTOR(struct excerpt_hit) hits; // by address
    uint64_t self, calls;

    // Set by excerpt_load.
    uint64_t address;
    struct buffer bytes;
    bool is_whole;         // the bytes are one function, from its start
    struct binary *binary; // the binary, for native code
    struct symbols *symbols;
};

struct excerpts {
    VECTOR(struct excerpt) list; // the heaviest first
    uint64_t whole;              // the weight of the whole profile
};

// `name` is a short or whole name.
void excerpts_init(struct excerpts *excerpts, const struct profile *profile, uint32_t name);
void excerpts_deinit(struct excerpts *excerpts);

// Gets the bytes from the recording or from the binary, which must be the one that was sampled.
// `binary` is its path, or null for where it was then.
bool excerpt_load(struct excerpt *excerpt, const struct profile *profile, const char *binary,
                  struct error *error);
