// Running instructions on values that are not known, only described in terms of the registers and
// the stack at the start. What comes out holds for every sample at that address.
#pragma once

#include "arch.h"

// A term plus an offset. Terms go by number; these are the ones that always exist.
struct unwind_value {
    uint32_t term;
    int32_t offset;
};

enum {
    UNWIND_TERM_UNKNOWN,
    UNWIND_TERM_ZERO,
    UNWIND_TERM_COMPUTED, // unknown too, but a sum
    UNWIND_TERM_REGISTER, // plus a register's number: its value at the start
    UNWIND_FIXED_TERMS = UNWIND_TERM_REGISTER + UNWIND_MAX_REGISTERS,
};

// The other terms, which all the paths of one reading share. Zeroed but for `arch`, it is empty.
struct unwind_terms {
    const struct unwind_arch *arch;
    struct unwind_term *all;
    size_t count, capacity;
};

#define UNWIND_MAX_STORES 24

// The registers and stack at one point of one path.
struct unwind_state {
    struct unwind_value registers[UNWIND_MAX_REGISTERS + 1];
    size_t store_count;
    struct unwind_store {
        struct unwind_value address, value;
    } stores[UNWIND_MAX_STORES]; // to the stack, since the start
};

void unwind_terms_clear(struct unwind_terms *terms);

static inline struct unwind_value unwind_initial(unsigned number)
{
    return (struct unwind_value){UNWIND_TERM_REGISTER + number, 0};
}

static inline bool unwind_value_equals(struct unwind_value a, struct unwind_value b)
{
    return a.term == b.term && a.offset == b.offset;
}

struct unwind_value unwind_value_plus(struct unwind_value value, int64_t offset);

// Whether it is the sum of two values that are not constants, as the target of a `switch` is.
bool unwind_value_is_sum(const struct unwind_terms *terms, struct unwind_value value);

// Each of these fails for a value of another kind.
bool unwind_value_constant(const struct unwind_terms *terms, struct unwind_value value,
                           uint64_t *constant);
bool unwind_value_loaded_from(const struct unwind_terms *terms, struct unwind_value value,
                              struct unwind_value *address);

// The location in `rule` that has `value`, or a lost one. `cfa` may be unknown.
struct unwind_location unwind_value_locate(const struct unwind_terms *terms,
                                           struct unwind_value value, struct unwind_value cfa,
                                           struct unwind_rule *rule);

void unwind_state_init(struct unwind_state *state);
void unwind_state_clobber(struct unwind_terms *terms, struct unwind_state *state, uint32_t mask);
void unwind_state_run(struct unwind_terms *terms, struct unwind_state *state,
                      const struct unwind_instruction *instruction);
struct unwind_value unwind_state_read(struct unwind_terms *terms, const struct unwind_state *state,
                                      struct unwind_operand operand);

// Turns the state into the caller's by `rule`, and returns the return address.
struct unwind_value unwind_state_return_by(struct unwind_terms *terms, struct unwind_state *state,
                                           const struct unwind_rule *rule);
