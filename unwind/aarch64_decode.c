// Decodes aarch64 for the code reader. Instructions are matched by mask: the few that can build a
// frame are modelled, and of the others it is enough to know which registers they write.
#include <dwarf.h>

#include "aarch64_decode.h"
#include "decoding.h"

// ---- Fields ----

// Register 31 is the stack pointer in some places, and in the others reads as zero.
enum {
    FIRST = 0,
    BASE = 5,
    SECOND = 10,
    INDEX = 16
};

static struct unwind_operand register_or_sp(uint32_t word, unsigned place)
{
    return unwind_operand_value(field(word, place, 5), 0);
}

static struct unwind_operand register_or_zero(uint32_t word, unsigned place)
{
    unsigned number = field(word, place, 5);
    return unwind_operand_value(number == SP ? UNWIND_NO_REGISTER : number, 0);
}

// ---- Arithmetic ----

// The constant of a logical instruction: a run of ones, rotated within an element that repeats.
static uint64_t bit_pattern(uint32_t word)
{
    unsigned ones = field(word, 10, 6), size = 64;
    if (!field(word, 22, 1))
        for (size = 32; size > 2 && ones & size;)
            size /= 2;
    unsigned rotation = field(word, 16, 6) % size;
    uint64_t run = UINT64_MAX >> (63 - ones % size);
    uint64_t pattern =
        (run >> rotation | run << (size - rotation) % 64) & UINT64_MAX >> (64 - size);
    for (; size < 64; size *= 2)
        pattern |= pattern << size;
    return pattern;
}

static void decode_with_constant(struct unwind_instruction *instruction, uint32_t word,
                                 uint64_t address)
{
    uint64_t width = word >> 31 ? UINT64_MAX : UINT32_MAX;
    unsigned shift = 16 * field(word, 21, 2);
    uint64_t half = (uint64_t)field(word, 5, 16) << shift;
    struct unwind_operand result = register_or_zero(word, FIRST);

    if (matches(word, 0x1f000000, 0x10000000)) { // adr, adrp
        uint64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
        assign(instruction, result,
               constant(word >> 31 ? ((address >> 12) + distance) << 12 : address + distance));
    } else if (matches(word, 0x9f800000, 0x91000000)) { // add, adds, sub, subs
        int64_t amount = field(word, 10, 12) << 12 * field(word, 22, 1);
        assign(instruction, field(word, 29, 1) ? result : register_or_sp(word, FIRST),
               unwind_operand_value(field(word, BASE, 5), field(word, 30, 1) ? -amount : amount));
    } else if (matches(word, 0xff800000, 0x92000000)) { // and
        calculate(instruction, register_or_sp(word, FIRST), register_or_zero(word, BASE), DW_OP_and,
                  constant(bit_pattern(word)));
    } else if (matches(word, 0x7f8003e0, 0x320003e0)) { // mov, as an orr with zero
        assign(instruction, register_or_sp(word, FIRST), constant(bit_pattern(word) & width));
    } else if (matches(word, 0x3f800000, 0x12800000)) { // movn, movz
        assign(instruction, result, constant((field(word, 30, 1) ? half : ~half) & width));
    } else if (matches(word, 0x7f800000, 0x72800000)) { // movk
        calculate(instruction, result, result, DW_OP_and,
                  constant(~(UINT64_C(0xffff) << shift) & width));
        calculate(instruction, result, result, DW_OP_plus, constant(half));
    } else {
        clobber(instruction, result);
    }
}

static void decode_sum(struct unwind_instruction *instruction, uint32_t word)
{
    bool is_extended = field(word, 21, 1), sets_flags = field(word, 29, 1);
    bool is_plain = is_extended ? field(word, 10, 6) == 0x18 : field(word, 10, 6) == 0;
    uint8_t operation = field(word, 30, 1) ? DW_OP_minus : DW_OP_plus;
    struct unwind_operand result = is_extended && !sets_flags ? register_or_sp(word, FIRST)
                                                              : register_or_zero(word, FIRST),
                          left = is_extended ? register_or_sp(word, BASE)
                                             : register_or_zero(word, BASE),
                          right = is_plain ? register_or_zero(word, INDEX) : unwind_unknown_operand;
    calculate(instruction, result, left, operation, right);
    if (result.base == UNWIND_NO_REGISTER && operation == DW_OP_minus && is_plain &&
        left.base != UNWIND_NO_REGISTER && right.base != UNWIND_NO_REGISTER) {
        instruction->flow = UNWIND_FLOW_COMPARE;
        instruction->compared[0] = left.base;
        instruction->compared[1] = right.base;
    }
}

static void decode_with_registers(struct unwind_instruction *instruction, uint32_t word)
{
    bool sets_only_flags = matches(word, 0x1fe00000, 0x1a400000); // ccmp, ccmn
    bool is_signature = matches(word, 0xffff8000, 0xdac10000);    // pacia, autia, xpaci, ...
    if (matches(word, 0xffe0ffe0, 0xaa0003e0))                    // mov
        assign(instruction, register_or_zero(word, FIRST), register_or_zero(word, INDEX));
    else if (matches(word, 0x9f000000, 0x8b000000)) // add, adds, sub, subs
        decode_sum(instruction, word);
    else if (!sets_only_flags && !is_signature)
        clobber(instruction, register_or_zero(word, FIRST));
}

// Of the floating-point, SIMD and SVE instructions, only these write a general register.
static void decode_vector(struct unwind_instruction *instruction, uint32_t word)
{
    static const uint32_t writers[][2] = {
        {0x5f22fc00, 0x1e200000}, // fcvtzs and the like
        {0x5f27fc00, 0x1e260000}, // fmov
        {0x5f3e0000, 0x1e180000}, // fcvtzs, fcvtzu to fixed point
        {0xbfe0ec00, 0x0e002c00}, // smov, umov
        {0xfffff000, 0x04bf5000}, // rdvl
        {0xff20e000, 0x0420e000}, // cntb, incb, sqincb and the like
        {0xff3fc000, 0x25208000}, // cntp
        {0xff38f800, 0x25288800}, // incp, decp
        {0xff2ee000, 0x0520a000}, // lasta, clasta and the like
    };
    if (matches(word, 0xffa0f000, 0x04205000)) // addvl, addpl
        clobber(instruction, register_or_sp(word, FIRST));
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++)
        if (matches(word, writers[i][0], writers[i][1]))
            clobber(instruction, register_or_zero(word, FIRST));
}

// ---- Loads and stores ----

struct transfer {
    enum {
        AT_OFFSET,
        THEN_ADVANCE,
        ADVANCE_FIRST = 3
    } indexing; // as instructions number them
    int64_t offset;
    unsigned count; // of general registers
    bool is_load;
    bool is_whole; // of 64 bits each
};

static void add_transfer(struct unwind_instruction *instruction, uint32_t word,
                         struct transfer transfer)
{
    uint8_t base = field(word, BASE, 5);
    int64_t offset = transfer.indexing == THEN_ADVANCE ? 0 : transfer.offset;
    for (unsigned turn = 0; turn < transfer.count; turn++) {
        // A load into the base register comes last.
        unsigned index = field(word, FIRST, 5) == base ? transfer.count - 1 - turn : turn;
        struct unwind_operand data = register_or_zero(word, index ? SECOND : FIRST),
                              slot = unwind_operand_memory(base, offset + INT64_C(8) * index);
        if (transfer.is_whole)
            assign(instruction, transfer.is_load ? data : slot, transfer.is_load ? slot : data);
        else if (transfer.is_load)
            clobber(instruction, data);
    }
    if (transfer.indexing == THEN_ADVANCE || transfer.indexing == ADVANCE_FIRST)
        assign(instruction, unwind_operand_value(base, 0),
               unwind_operand_value(base, transfer.offset));
}

// ld1 to ld4 and st1 to st4, which then advance their base.
static void decode_structures(struct unwind_instruction *instruction, uint32_t word)
{
    static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    int64_t size = counts[field(word, 12, 4)] << (3 + field(word, 30, 1));
    if (field(word, 24, 1) || field(word, INDEX, 5) != SP)
        clobber(instruction, register_or_sp(word, BASE));
    else
        add_transfer(instruction, word,
                     (struct transfer){.indexing = THEN_ADVANCE, .offset = size});
}

static void decode_transfer(struct unwind_instruction *instruction, uint32_t word)
{
    unsigned size = field(word, 30, 2), operation = field(word, 22, 2);
    bool is_general = !field(word, 26, 1), is_prefetch = size == 3 && operation == 2;
    struct transfer transfer = {
        .count = is_general && !is_prefetch, .is_load = operation, .is_whole = size == 3};

    if (matches(word, 0x3a000000, 0x28000000)) { // ldp, stp
        int64_t scale = is_general ? 4 << size / 2 : 4 << size;
        transfer = (struct transfer){field(word, 23, 2), signed_field(word, 15, 7) * scale,
                                     2 * is_general, operation & 1, size == 2};
    } else if (matches(word, 0x3b000000, 0x39000000)) { // ldr, str
        transfer.offset = field(word, 10, 12) << size;
    } else if (matches(word, 0x3b200000, 0x38000000)) { // ldur, stur; ldr, str that advance
        transfer.indexing = field(word, 10, 2);
        transfer.offset = signed_field(word, 12, 9);
    } else if (matches(word, 0x3b200c00, 0x38200800)) { // ldr, str with an index
        transfer.is_whole = false;
    } else if (matches(word, 0x3f000000, 0x08000000)) { // ldxr, stxr, ldar, stlr, cas
        clobber(instruction, register_or_zero(word, INDEX));
        transfer = (struct transfer){.count = 2, .is_load = operation & 1};
    } else if (matches(word, 0xbe800000, 0x0c800000)) {
        decode_structures(instruction, word);
        return;
    } else { // a literal, or an atomic operation
        transfer = (struct transfer){.count = is_general, .is_load = true};
    }
    add_transfer(instruction, word, transfer);
}

// ---- The flow of control ----

static void branch(struct unwind_instruction *instruction, enum unwind_flow flow, uint64_t address,
                   int64_t distance)
{
    instruction->flow = flow;
    instruction->target = constant(address + distance * INSTRUCTION_SIZE);
}

static void decode_indirect(struct unwind_instruction *instruction, uint32_t word)
{
    enum {
        JUMP,
        CALL,
        RETURN
    };
    unsigned kind = field(word, 21, 3), through = field(word, BASE, 5);
    if (kind == RETURN && through == SP) // retaa, retab
        through = X30;
    instruction->target = unwind_operand_value(through, 0);
    if (kind > RETURN || through == SP)
        instruction->flow = UNWIND_FLOW_STOP;
    else if (kind == CALL)
        instruction->flow = UNWIND_FLOW_CALL;
    else if (kind == RETURN || through == X30)
        instruction->flow = UNWIND_FLOW_RETURN;
    else if (through == X16 || through == X17) // which linkers and compilers keep for this
        instruction->flow = UNWIND_FLOW_TAIL_CALL;
    else
        instruction->flow = UNWIND_FLOW_JUMP;
}

static void decode_flow(struct unwind_instruction *instruction, uint32_t word, uint64_t address)
{
    if (matches(word, 0x7c000000, 0x14000000)) { // b, bl
        branch(instruction, word >> 31 ? UNWIND_FLOW_CALL : UNWIND_FLOW_JUMP, address,
               signed_field(word, 0, 26));
    } else if (matches(word, 0xff000000, 0x54000000)) { // b.cond
        unsigned condition = field(word, 0, 4);
        branch(instruction,
               condition == 0   ? UNWIND_FLOW_BRANCH_IF_EQUAL
               : condition == 1 ? UNWIND_FLOW_BRANCH_IF_UNEQUAL
                                : UNWIND_FLOW_BRANCH,
               address, signed_field(word, 5, 19));
    } else if (matches(word, 0x7c000000, 0x34000000)) { // cbz, cbnz; tbz, tbnz
        branch(instruction, UNWIND_FLOW_BRANCH, address,
               signed_field(word, 5, field(word, 25, 1) ? 14 : 19));
    } else if (matches(word, 0xfe000000, 0xd6000000)) {
        decode_indirect(instruction, word);
    } else if (matches(word, 0xffe0001f, 0xd4000001)) { // svc
        instruction->flow = UNWIND_FLOW_SYSTEM_CALL;
        instruction->target = unwind_operand_value(X8, 0);
        instruction->clobbered = 1;
    } else if (word == NOP || word == 0xd503245f || matches(word, 0xffffffbf, 0xd503233f)) {
        instruction->flow = UNWIND_FLOW_PADDING;        // or bti c, paciasp, pacibsp
    } else if (matches(word, 0xffe00000, 0xd5200000)) { // mrs
        clobber(instruction, register_or_zero(word, FIRST));
    } else if (!matches(word, 0xffc00000, 0xd5000000)) { // all but hints, barriers and msr
        instruction->flow = UNWIND_FLOW_STOP;
    }
}

// ---- Sequences ----

// The head of a procedure linkage table pushes two words for the dynamic loader, which takes them
// off and jumps to the function. No other stub has as much padding after its `br x17`.
static bool ends_lazy_binding(const uint8_t *code, size_t size)
{
    return instruction_at(code, size, 0) == 0xd61f0220 && instruction_at(code, size, 1) == NOP &&
           instruction_at(code, size, 2) == NOP;
}

// HotSpot's interpreter: ldr x9, [x21, w9, uxtw #3]; br x9
static bool starts_dispatch(const uint8_t *code, size_t size)
{
    return instruction_at(code, size, 0) == 0xf8695aa9 &&
           instruction_at(code, size, 1) == 0xd61f0120;
}

// The interpreter keeps its caller's stack pointer in the word below its frame record.
static void decode_dispatch(struct unwind_instruction *instruction)
{
    instruction->flow = UNWIND_FLOW_DISPATCH;
    instruction->target = unwind_operand_memory(X29, 8);
    assign(instruction, unwind_operand_value(SP, 0), unwind_operand_memory(X29, -8));
    assign(instruction, unwind_operand_value(X29, 0), unwind_operand_memory(X29, 0));
    instruction->clobbered = ~(1U << SP | 1U << X29);
}

bool unwind_aarch64_decode(const uint8_t *code, size_t size, uint64_t address,
                           struct unwind_instruction *instruction)
{
    uint32_t word = instruction_at(code, size, 0);
    if (address % INSTRUCTION_SIZE)
        return false;
    *instruction = (struct unwind_instruction){.size = INSTRUCTION_SIZE};
    if (ends_lazy_binding(code, size))
        assign(instruction, unwind_operand_value(SP, 0), unwind_operand_value(SP, 16));

    if (starts_dispatch(code, size))
        decode_dispatch(instruction);
    else if (matches(word, 0x1c000000, 0x10000000))
        decode_with_constant(instruction, word, address);
    else if (matches(word, 0x1c000000, 0x14000000))
        decode_flow(instruction, word, address);
    else if (matches(word, 0x0a000000, 0x08000000))
        decode_transfer(instruction, word);
    else if (matches(word, 0x0e000000, 0x0a000000))
        decode_with_registers(instruction, word);
    else if (matches(word, 0x0e000000, 0x0e000000) || matches(word, 0x1e000000, 0x04000000))
        decode_vector(instruction, word);
    else
        return matches(word, 0x9e000000, 0x80000000); // SME; the rest is undefined
    return true;
}
