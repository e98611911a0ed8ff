#include "symbolic.h"

#include <dwarf.h>
#include <stdlib.h>

#include "containers.h"

// No frame needs a deeper term. The limit keeps numeric code from making terms without end.
enum {
    MAX_HEIGHT = 3
};

struct unwind_term {
    // DW_OP_constu, DW_OP_deref of `left`, or an operation on both. 0 for a value that
    // cannot be described, but must be told from other unknown ones.
    uint8_t operation;
    uint8_t height;
    struct unwind_value left, right;
    uint64_t constant;
};

static const struct unwind_value unknown = {UNWIND_TERM_UNKNOWN, 0};

// ---- Values ----

static const struct unwind_term *term_of(const struct unwind_terms *terms,
                                         struct unwind_value value)
{
    static const struct unwind_term fixed = {0};
    return value.term < UNWIND_FIXED_TERMS ? &fixed : &terms->all[value.term - UNWIND_FIXED_TERMS];
}

static bool is_known(struct unwind_value value)
{
    return value.term != UNWIND_TERM_UNKNOWN && value.term != UNWIND_TERM_COMPUTED;
}

static struct unwind_value make(struct unwind_terms *terms, struct unwind_term term)
{
    uint8_t left = term_of(terms, term.left)->height, right = term_of(terms, term.right)->height;
    term.height = 1 + (left > right ? left : right);
    if (term.height > MAX_HEIGHT)
        return unknown;
    void *all = unwind_grow(terms->all, terms->count, &terms->capacity, sizeof term);
    if (!all)
        return unknown;
    terms->all = all;
    terms->all[terms->count] = term;
    return (struct unwind_value){UNWIND_FIXED_TERMS + terms->count++, 0};
}

void unwind_terms_clear(struct unwind_terms *terms)
{
    free(terms->all);
    *terms = (struct unwind_terms){.arch = terms->arch};
}

struct unwind_value unwind_value_plus(struct unwind_value value, int64_t offset)
{
    if (!is_known(value))
        return value;
    return __builtin_add_overflow(value.offset, offset, &value.offset) ? unknown : value;
}

bool unwind_value_is_sum(const struct unwind_terms *terms, struct unwind_value value)
{
    return value.term == UNWIND_TERM_COMPUTED || term_of(terms, value)->operation == DW_OP_plus;
}

bool unwind_value_constant(const struct unwind_terms *terms, struct unwind_value value,
                           uint64_t *constant)
{
    const struct unwind_term *term = term_of(terms, value);
    *constant = term->constant + value.offset;
    return value.term == UNWIND_TERM_ZERO || term->operation == DW_OP_constu;
}

bool unwind_value_loaded_from(const struct unwind_terms *terms, struct unwind_value value,
                              struct unwind_value *address)
{
    *address = term_of(terms, value)->left;
    return term_of(terms, value)->operation == DW_OP_deref && value.offset == 0;
}

static struct unwind_value constant(struct unwind_terms *terms, int64_t number)
{
    if (number == (int32_t)number)
        return (struct unwind_value){UNWIND_TERM_ZERO, number};
    return make(terms, (struct unwind_term){.operation = DW_OP_constu, .constant = number});
}

static struct unwind_value combine(struct unwind_terms *terms, uint8_t operation,
                                   struct unwind_value left, struct unwind_value right)
{
    // An address or a large size can be put together from several constants.
    uint64_t first, second;
    if (operation != DW_OP_minus && unwind_value_constant(terms, left, &first) &&
        unwind_value_constant(terms, right, &second))
        return constant(terms, (int64_t)(operation == DW_OP_and ? first & second : first + second));
    if (operation == DW_OP_plus && right.term == UNWIND_TERM_ZERO)
        return unwind_value_plus(left, right.offset);
    if (operation == DW_OP_minus && right.term == UNWIND_TERM_ZERO)
        return unwind_value_plus(left, -(int64_t)right.offset);
    if (!is_known(left) || !is_known(right))
        return (struct unwind_value){operation == DW_OP_plus ? UNWIND_TERM_COMPUTED : 0, 0};
    if (operation == DW_OP_minus && left.term == right.term)
        return constant(terms, (int64_t)left.offset - right.offset);

    // `(a - b) + b` takes down a frame whose size is in a register.
    const struct unwind_term *inner = term_of(terms, left);
    if (operation == DW_OP_plus && inner->operation == DW_OP_minus &&
        inner->right.term == right.term)
        return unwind_value_plus(inner->left,
                                 (int64_t)left.offset + right.offset - inner->right.offset);
    return make(terms, (struct unwind_term){.operation = operation, .left = left, .right = right});
}

// ---- From values to locations ----

static bool emit(struct unwind_rule *rule, uint32_t code, uint32_t base, int64_t operand)
{
    if (rule->operation_count == UNWIND_MAX_OPERATIONS)
        return false;
    rule->operations[rule->operation_count++] = (struct unwind_operation){code, base, operand};
    return true;
}

static bool is_register(struct unwind_value value)
{
    return value.term >= UNWIND_TERM_REGISTER && value.term < UNWIND_FIXED_TERMS;
}

static bool emit_value(const struct unwind_terms *terms, struct unwind_value value,
                       struct unwind_rule *rule)
{
    if (is_register(value))
        return emit(rule, DW_OP_bregx, value.term - UNWIND_TERM_REGISTER, value.offset);
    if (value.term == UNWIND_TERM_ZERO)
        return emit(rule, DW_OP_constu, 0, value.offset);
    const struct unwind_term *term = term_of(terms, value);
    return term->operation && term->operation != DW_OP_constu &&
           emit_value(terms, term->left, rule) &&
           (term->operation == DW_OP_deref || emit_value(terms, term->right, rule)) &&
           emit(rule, term->operation, 0, 0) &&
           (value.offset == 0 || emit(rule, DW_OP_plus_uconst, 0, value.offset));
}

struct unwind_location unwind_value_locate(const struct unwind_terms *terms,
                                           struct unwind_value value, struct unwind_value cfa,
                                           struct unwind_rule *rule)
{
    struct unwind_value place;
    uint16_t kind = UNWIND_SAVED;
    if (!unwind_value_loaded_from(terms, value, &place)) {
        place = value;
        kind = UNWIND_VALUE;
    }
    int32_t offset;
    if (is_known(cfa) && place.term == cfa.term &&
        !__builtin_sub_overflow(place.offset, cfa.offset, &offset))
        return (struct unwind_location){kind, UNWIND_CFA, offset};
    if (is_register(place))
        return (struct unwind_location){kind, place.term - UNWIND_TERM_REGISTER, place.offset};

    uint32_t first = rule->operation_count;
    if (value.term != UNWIND_TERM_ZERO && emit_value(terms, value, rule))
        return (struct unwind_location){UNWIND_EXPRESSION, rule->operation_count - first, first};
    rule->operation_count = first;
    return (struct unwind_location){UNWIND_LOST, 0, 0};
}

// ---- Running instructions ----

void unwind_state_init(struct unwind_state *state)
{
    for (unsigned number = 0; number < UNWIND_MAX_REGISTERS; number++)
        state->registers[number] = unwind_initial(number);
    state->registers[UNWIND_SCRATCH] = unknown;
    state->store_count = 0;
}

static struct unwind_value load(struct unwind_terms *terms, const struct unwind_state *state,
                                struct unwind_value address)
{
    for (size_t i = 0; i < state->store_count; i++)
        if (unwind_value_equals(state->stores[i].address, address))
            return state->stores[i].value;
    bool is_below_stack =
        address.term == unwind_initial(terms->arch->sp).term && address.offset < 0;
    if (!is_known(address) || is_below_stack)
        return unknown;
    return make(terms, (struct unwind_term){.operation = DW_OP_deref, .left = address});
}

// Whether a frame could need it back: a register from the start that calls preserve, the return
// address, or a pointer into the stack.
static bool is_worth_keeping(const struct unwind_arch *arch, struct unwind_value value)
{
    uint32_t number = value.term - UNWIND_TERM_REGISTER;
    return is_register(value) &&
           (arch->preserved >> number & 1 || number == arch->link || number == arch->sp);
}

static void store(const struct unwind_arch *arch, struct unwind_state *state,
                  struct unwind_value address, struct unwind_value value)
{
    bool is_on_stack = address.term == state->registers[arch->sp].term ||
                       address.term == state->registers[arch->fp].term ||
                       address.term == unwind_initial(arch->sp).term;
    if (!is_known(address) || !is_on_stack)
        return;
    size_t index = 0;
    while (index < state->store_count &&
           !unwind_value_equals(state->stores[index].address, address))
        index++;
    if (index == UNWIND_MAX_STORES) {
        // The last slot is overwritten once all the others are worth keeping.
        for (index = 0; index < UNWIND_MAX_STORES - 1; index++)
            if (!is_worth_keeping(arch, state->stores[index].value))
                break;
        memmove(&state->stores[index], &state->stores[index + 1],
                (--state->store_count - index) * sizeof *state->stores);
        index = state->store_count;
    }
    state->store_count += index == state->store_count;
    state->stores[index] = (struct unwind_store){address, value};
}

static struct unwind_value address_of(struct unwind_terms *terms, const struct unwind_state *state,
                                      struct unwind_operand operand)
{
    return operand.base == UNWIND_NO_REGISTER
               ? constant(terms, operand.offset)
               : unwind_value_plus(state->registers[operand.base], operand.offset);
}

struct unwind_value unwind_state_read(struct unwind_terms *terms, const struct unwind_state *state,
                                      struct unwind_operand operand)
{
    if (operand.kind == UNWIND_OPERAND_UNKNOWN)
        return unknown;
    struct unwind_value address = address_of(terms, state, operand);
    return operand.kind == UNWIND_OPERAND_MEMORY ? load(terms, state, address) : address;
}

static void set_register(struct unwind_terms *terms, struct unwind_state *state, unsigned number,
                         struct unwind_value value)
{
    if (number == terms->arch->sp && !is_known(value))
        value = make(terms, (struct unwind_term){0});
    state->registers[number] = value;
}

void unwind_state_clobber(struct unwind_terms *terms, struct unwind_state *state, uint32_t mask)
{
    for (; mask; mask &= mask - 1)
        set_register(terms, state, __builtin_ctz(mask), unknown);
}

// An unknown size that is taken from the stack pointer must be recognised when it is added back.
static void identify_frame_size(struct unwind_terms *terms, struct unwind_state *state,
                                const struct unwind_effect *effect)
{
    if (effect->operation == DW_OP_minus && effect->destination.kind == UNWIND_OPERAND_VALUE &&
        effect->destination.base == terms->arch->sp &&
        effect->source.kind == UNWIND_OPERAND_VALUE && effect->source.base != UNWIND_NO_REGISTER &&
        !is_known(state->registers[effect->source.base]))
        state->registers[effect->source.base] = make(terms, (struct unwind_term){0});
}

void unwind_state_run(struct unwind_terms *terms, struct unwind_state *state,
                      const struct unwind_instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct unwind_effect *effect = &instruction->effects[i];
        identify_frame_size(terms, state, effect);
        struct unwind_value value = unwind_state_read(terms, state, effect->source);
        if (effect->operation)
            value = combine(terms, effect->operation,
                            unwind_state_read(terms, state, effect->destination), value);
        if (effect->destination.kind == UNWIND_OPERAND_VALUE)
            set_register(terms, state, effect->destination.base, value);
        else if (effect->destination.kind == UNWIND_OPERAND_MEMORY)
            store(terms->arch, state, address_of(terms, state, effect->destination), value);
    }
    unwind_state_clobber(terms, state, instruction->clobbered);
}

_Static_assert(UNWIND_SCRATCH == UNWIND_CFA, "the CFA is kept in the scratch register");

static struct unwind_value fetch(struct unwind_terms *terms, const struct unwind_state *state,
                                 struct unwind_location location)
{
    if (location.kind != UNWIND_VALUE && location.kind != UNWIND_SAVED)
        return unknown;
    struct unwind_value place = unwind_value_plus(state->registers[location.base], location.offset);
    return location.kind == UNWIND_SAVED ? load(terms, state, place) : place;
}

struct unwind_value unwind_state_return_by(struct unwind_terms *terms, struct unwind_state *state,
                                           const struct unwind_rule *rule)
{
    state->registers[UNWIND_CFA] = fetch(terms, state, rule->cfa);
    struct unwind_state callee = *state;
    for (unsigned number = 0; number < terms->arch->register_count; number++)
        state->registers[number] = fetch(terms, &callee, rule->registers[number]);
    return fetch(terms, &callee, rule->return_address);
}
