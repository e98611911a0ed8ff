#include "runtime/cpython/cpython.h"
#include "runtime/erlang/erlang.h"
#include "runtime/gdb_jit/gdb_jit.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/julia/julia.h"
#include "runtime/luajit/luajit.h"
#include "runtime/onednn/onednn.h"
#include "runtime/php/php.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

// Those that only name generated code come last, and leave alone what another has named.
const struct runtime *const runtimes[] = {
    &cpython_runtime,
    &hotspot_runtime,
    &luajit_runtime,
    &php_runtime,
    &ruby_runtime,
    &v8_runtime,
    &erlang_runtime,
    &gdb_jit_runtime,
    &julia_runtime,
    &onednn_runtime,
    NULL,
};

// Stack pointers rise towards the root, except where a signal handler ran on a stack of its own.
size_t runtime_find_host(const struct runtime_walk *walk, size_t first, uint64_t address)
{
    const uint64_t largest_frame = UINT64_C(1) << 30;
    for (size_t i = first; i + 1 < walk->depth; i++)
        if (address >= walk->frames[i].sp && address < walk->frames[i + 1].sp &&
            walk->frames[i].sp &&
            (walk->frames[i + 1].is_return_address ||
             walk->frames[i + 1].sp - walk->frames[i].sp < largest_frame))
            return i;
    return walk->depth;
}

bool runtime_is_unnamed(const struct runtime_walk *walk, size_t index)
{
    if (!walk->is_generated(walk->context, unwind_frame_address(&walk->frames[index])))
        return false;
    if (!walk->others)
        return true;
    const struct script_frame *others = walk->others->frames.items;
    size_t low = 0, count = walk->others->frames.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (others[middle].host <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return !low || others[low - 1].host != index || !others[low - 1].is_host;
}
