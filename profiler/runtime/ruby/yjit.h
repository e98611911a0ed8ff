// The native frame of YJIT's code on x86-64.
//
// The unwinder finds a frame by reading ahead to a return. YJIT compiles lazily, so after a call
// there is often only a stub, which calls the compiler and jumps to what that returns.
#pragma once

#include "runtime/remote.h"
#include "runtime/ruby/layout.h"

// Whether `exit` is the code by which YJIT returns to C from a frame of the usual size. Under
// --yjit-perf frames are larger, and have a frame pointer, which is all that the unwinder needs.
bool ruby_yjit_is_plain_exit(struct remote *memory, uint64_t exit);

// The size of such a frame, if `address` is the last byte of a call into `text`, Ruby's own code;
// otherwise 0.
uint32_t ruby_yjit_frame_size(struct remote *memory, struct ruby_range text, uint64_t address);
