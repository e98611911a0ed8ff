// Function names as other profilers print them, brought to the form that a recording has, so that
// the two can be read alike, compared and merged. The original is kept as the whole name.
//
//   _$LT$a..B$u20$as$u20$a..C$GT$::f::h0123456789abcdef   <a::B as a::C>::f
//   La/B;::f->La/C;::g                                    a.B.f, with a.C.g inlined in it
#pragma once

#include "base/map.h"
#include "profile/profile.h"

// Appends the short form of a native name, without a NUL; or nothing, if it has none.
typedef void name_shortener(const char *name, struct buffer *brief);

struct imported_names {
    struct profile *profile;
    name_shortener *shorten; // may be null
    struct map known;        // private
};

void imported_names_deinit(struct imported_names *names);

// The short form of a string that names one function. Only an encoded name is shortened, unless
// `is_native` says that it is C, C++ or Rust.
uint32_t imported_names_decode(struct imported_names *names, uint32_t name, bool is_native);

// Adds `place` with `function`, of which the caller gives the name, the object and `is_unnamed`.
// A chain of inlined Java methods gives a place for each. Returns the innermost.
uint32_t imported_names_add_place(struct imported_names *names, struct profile_function function,
                                  struct profile_place place, bool is_native);

// If `name` is such a chain, the "->" after its first method. Otherwise null.
const char *imported_names_find_arrow(const char *name);

// Changes the `;` of each `La/B;::f` in a folded line to `:`, so that it separates no frames.
void imported_names_protect_java(char *line);
