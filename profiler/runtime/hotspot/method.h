// A Java method's name, file and lines.
#pragma once

#include "runtime/hotspot/jvm.h"
#include "runtime/script_stack.h"

struct hotspot_method {
    struct hotspot_life life;
    uint64_t used;          // the time of the last sample that had it
    uint64_t read_for;      // and of the last for which it was read in full
    bool has_changed_hands; // another method has been seen at its address
    uint32_t rereads;       // after an unloading, that found it the same
    struct script_function *function;
    uint64_t bytecode;      // its address
    uint32_t bytecode_size; // 0 for a native method
    uint64_t pool;
    uint64_t pool_cache; // which each of its interpreted frames points at
    uint32_t lines_size;
    uint8_t lines[]; // as the JVM compresses them
};

// The `Method` that was at `address` at the time of the sample, or null if that is not known. It
// lasts until the next call.
//
// It is known to have been in use from `since` to the sample, so any reading of it in that time
// will do. With 0, the caller must itself check for a redefined class, which frees methods without
// unloading anything.
const struct hotspot_method *hotspot_method_at(struct hotspot_jvm *jvm, uint64_t address,
                                               uint64_t since);

// Frees those that were last used before `time`.
void hotspot_methods_forget(struct hotspot_jvm *jvm, uint64_t time);

// The line of the bytecode at `index`, or 0.
uint32_t hotspot_method_line(const struct hotspot_method *method, uint32_t index, unsigned version);

// Spells a method as the JVM's perf map does: "int a.App.hot(long[])" from "a/App", "hot" and
// "([J)I". Fails if the descriptor is malformed.
bool hotspot_spell_method(struct buffer *out, const char *class, const char *name,
                          const char *descriptor);
