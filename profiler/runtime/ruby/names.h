// The name of what a control frame runs, spelt as in the backtraces of Ruby 3.4.
#pragma once

#include "runtime/ruby/objects.h"
#include "runtime/script_stack.h"

// What a control frame runs.
struct ruby_callee {
    uint64_t iseq;   // 0 for a C method
    uint64_t method; // a method entry, or 0 for code outside any method
};

// `is_method_body` says that a block runs as the method itself, as define_method makes it. Null if
// the records make no sense.
struct script_function *ruby_read_name(struct ruby_heap *heap, struct ruby_callee callee,
                                       bool is_method_body);

// A hash of what tells a callee from a later one at its addresses. 0 if there is none there.
uint32_t ruby_read_identity(struct ruby_heap *heap, struct ruby_callee callee);

// A C method's function, an address in the interpreter for bytecode, or 0.
uint64_t ruby_read_machine_code(struct ruby_heap *heap, struct ruby_callee callee);

// Whether it is a C method, or is or lies in a method from a file. Other code, such as the body of
// a class or what `eval` makes, is often freed soon after it has run.
bool ruby_is_lasting(struct ruby_heap *heap, struct ruby_callee callee);
