#include "expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 512,
    BRANCH_SIZE = 3
};

// ---- Importing ----

// Stands for a register that no processor has.
static const struct unwind_operation unsupported = {DW_OP_bregx, UINT32_MAX, 0};

static struct unwind_operation register_plus(uint64_t number, uint64_t offset)
{
    return number < UNWIND_CFA ? (struct unwind_operation){DW_OP_bregx, number, offset}
                               : unsupported;
}

static struct unwind_operation import_branch(const Dwarf_Op *source, size_t count, size_t index)
{
    uint64_t target = source[index].offset + BRANCH_SIZE + (int16_t)source[index].number;
    size_t found = 0;
    // libdw puts an operation of its own first, at offset -1.
    while (found < count && (int64_t)source[found].offset < (int64_t)target)
        found++;
    return (struct unwind_operation){source[index].atom, 0, found};
}

static struct unwind_operation import(const Dwarf_Op *source, size_t count, size_t index)
{
    const Dwarf_Op *operation = &source[index];
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return (struct unwind_operation){DW_OP_constu, 0, operation->atom - DW_OP_lit0};
    case DW_OP_const1u ... DW_OP_consts:
        return (struct unwind_operation){DW_OP_constu, 0, operation->number};
    case DW_OP_reg0 ... DW_OP_reg31:
        return register_plus(operation->atom - DW_OP_reg0, 0);
    case DW_OP_regx:
        return register_plus(operation->number, 0);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus(operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return register_plus(operation->number, operation->number2);
    case DW_OP_call_frame_cfa:
        return (struct unwind_operation){DW_OP_bregx, UNWIND_CFA, 0};
    case DW_OP_skip:
    case DW_OP_bra:
        return import_branch(source, count, index);
    default:
        return (struct unwind_operation){operation->atom, 0, operation->number};
    }
}

// Recognises a register plus an offset, and the word there.
static bool simplify(const struct unwind_operation *operations, size_t count,
                     struct unwind_location *location)
{
    struct unwind_operation top = unsupported;
    size_t i = 0;
    while (i < count && operations[i].code == DW_OP_bregx)
        top = operations[i++];
    if (i < count && operations[i].code == DW_OP_plus_uconst)
        top.operand += operations[i++].operand;
    bool is_saved = i < count && operations[i].code == DW_OP_deref;
    *location = (struct unwind_location){is_saved ? UNWIND_SAVED : UNWIND_VALUE, top.base,
                                         (int32_t)top.operand};
    return i + is_saved == count && top.base <= UNWIND_CFA &&
           (uint64_t)location->offset == top.operand;
}

struct unwind_location unwind_expression_import(struct unwind_rule *rule, const Dwarf_Op *source,
                                                size_t count, bool is_value)
{
    if (count == 0 || count >= UNWIND_MAX_OPERATIONS - rule->operation_count)
        return (struct unwind_location){UNWIND_LOST, 0, 0};

    // How libdw gives a register that is saved in the frame, as nearly all are.
    if (!is_value && count == 2 && source[0].atom == DW_OP_call_frame_cfa &&
        source[1].atom == DW_OP_plus_uconst &&
        (uint64_t)(int32_t)source[1].number == source[1].number)
        return (struct unwind_location){UNWIND_SAVED, UNWIND_CFA, (int32_t)source[1].number};

    uint8_t last = source[count - 1].atom;
    is_value |= last == DW_OP_stack_value || last == DW_OP_regx ||
                (last >= DW_OP_reg0 && last <= DW_OP_reg31);
    count -= last == DW_OP_stack_value;

    struct unwind_operation *operations = rule->operations + rule->operation_count;
    for (size_t i = 0; i < count; i++)
        operations[i] = import(source, count, i);
    if (!is_value)
        operations[count++] = (struct unwind_operation){DW_OP_deref, 0, 0};

    struct unwind_location location;
    if (simplify(operations, count, &location))
        return location;
    location = (struct unwind_location){UNWIND_EXPRESSION, count, rule->operation_count};
    rule->operation_count += count;
    return location;
}

// ---- Evaluating ----

struct evaluator {
    uint64_t values[MAX_DEPTH];
    size_t depth;
    enum unwind_status status; // the first failure
};

static void fail(struct evaluator *evaluator, enum unwind_status status)
{
    if (evaluator->status == UNWIND_OK)
        evaluator->status = status;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth < MAX_DEPTH)
        evaluator->values[evaluator->depth++] = value;
    else
        fail(evaluator, UNWIND_UNKNOWN);
}

static uint64_t peek(struct evaluator *evaluator, uint64_t below_top)
{
    if (below_top < evaluator->depth)
        return evaluator->values[evaluator->depth - 1 - below_top];
    fail(evaluator, UNWIND_UNKNOWN);
    return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
    uint64_t value = peek(evaluator, 0);
    evaluator->depth -= evaluator->depth > 0;
    return value;
}

static uint64_t combine(struct evaluator *evaluator, uint32_t code, uint64_t left, uint64_t right)
{
    switch (code) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (right == 0)
            break;
        return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    case DW_OP_mod:
        if (right == 0)
            break;
        return left % right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (int64_t)left >> (right < 64 ? right : 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    }
    fail(evaluator, UNWIND_UNKNOWN);
    return 0;
}

// Moves the top value to below the next `count`.
static void sink(struct evaluator *evaluator, size_t count)
{
    peek(evaluator, count);
    if (evaluator->status != UNWIND_OK)
        return;
    uint64_t *place = &evaluator->values[evaluator->depth - 1 - count], top = place[count];
    memmove(place + 1, place, count * sizeof *place);
    *place = top;
}

static void load(struct evaluator *evaluator, const struct unwind_stack *stack, uint64_t size)
{
    uint64_t word = 0;
    fail(evaluator, unwind_stack_read(stack, pop(evaluator), &word));
    push(evaluator, size < sizeof word ? word & ((UINT64_C(1) << 8 * size) - 1) : word);
}

// Every operation that needs only the value stack.
static void calculate(struct evaluator *evaluator, struct unwind_operation operation)
{
    uint64_t top;
    switch (operation.code) {
    case DW_OP_nop:
        break;
    case DW_OP_constu:
        push(evaluator, operation.operand);
        break;
    case DW_OP_dup:
        push(evaluator, peek(evaluator, 0));
        break;
    case DW_OP_over:
        push(evaluator, peek(evaluator, 1));
        break;
    case DW_OP_pick:
        push(evaluator, peek(evaluator, operation.operand));
        break;
    case DW_OP_drop:
        pop(evaluator);
        break;
    case DW_OP_swap:
        sink(evaluator, 1);
        break;
    case DW_OP_rot:
        sink(evaluator, 2);
        break;
    case DW_OP_plus_uconst:
        push(evaluator, pop(evaluator) + operation.operand);
        break;
    case DW_OP_neg:
        push(evaluator, -pop(evaluator));
        break;
    case DW_OP_not:
        push(evaluator, ~pop(evaluator));
        break;
    case DW_OP_abs:
        top = pop(evaluator);
        push(evaluator, (int64_t)top < 0 ? -top : top);
        break;
    default:
        top = pop(evaluator);
        push(evaluator, combine(evaluator, operation.code, pop(evaluator), top));
    }
}

enum unwind_status unwind_expression_evaluate(const struct unwind_operation *operations,
                                              size_t count, const struct unwind_arch *arch,
                                              const struct unwind_stack *stack,
                                              const struct unwind_registers *frame,
                                              uint64_t *result)
{
    struct evaluator evaluator = {.status = UNWIND_OK};
    for (size_t next = 0, steps = 0; next < count && evaluator.status == UNWIND_OK; steps++) {
        if (steps == MAX_STEPS)
            return UNWIND_UNKNOWN;
        struct unwind_operation operation = operations[next++];
        switch (operation.code) {
        case DW_OP_bregx:
            if (operation.base == arch->pc && arch->pc != UNWIND_CFA)
                push(&evaluator, frame->pc + operation.operand);
            else if (operation.base <= UNWIND_CFA && frame->known >> operation.base & 1)
                push(&evaluator, frame->values[operation.base] + operation.operand);
            else
                return UNWIND_UNKNOWN;
            break;
        case DW_OP_deref:
            load(&evaluator, stack, sizeof(uint64_t));
            break;
        case DW_OP_deref_size:
            load(&evaluator, stack, operation.operand);
            break;
        case DW_OP_skip:
        case DW_OP_bra:
            if (operation.code == DW_OP_skip || pop(&evaluator))
                next = operation.operand;
            break;
        default:
            calculate(&evaluator, operation);
        }
    }
    *result = pop(&evaluator);
    return evaluator.status;
}
