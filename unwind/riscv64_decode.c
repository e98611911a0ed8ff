// Decodes riscv64 for the code reader. The few instructions that can build a frame are modelled,
// and of the others it is enough to know which register they write. A compressed instruction is
// short for a full one, so both kinds are described by the same functions.
#include <dwarf.h>

#include "decoding.h"
#include "riscv64_decode.h"

// ---- Effects ----

static struct unwind_operand register_plus(unsigned number, int64_t offset)
{
    return unwind_operand_value(number == ZERO ? UNWIND_NO_REGISTER : number, offset);
}

static struct unwind_operand in_register(unsigned number)
{
    return register_plus(number, 0);
}

static void add_constant(struct unwind_instruction *instruction, unsigned result, unsigned source,
                         int64_t amount)
{
    assign(instruction, in_register(result), register_plus(source, amount));
}

static void combine(struct unwind_instruction *instruction, unsigned result, unsigned left,
                    uint8_t operation, struct unwind_operand right)
{
    if (operation == DW_OP_plus && left == ZERO)
        assign(instruction, in_register(result), right);
    else
        calculate(instruction, in_register(result), in_register(left), operation, right);
}

static void load(struct unwind_instruction *instruction, unsigned data, unsigned base,
                 int64_t offset)
{
    assign(instruction, in_register(data), unwind_operand_memory(in_register(base).base, offset));
}

static void store(struct unwind_instruction *instruction, unsigned data, unsigned base,
                  int64_t offset)
{
    assign(instruction, unwind_operand_memory(in_register(base).base, offset), in_register(data));
}

// Only a jump that links `ra` is a call. One that links another register goes to a routine that
// works on its caller's frame, as those of -msave-restore do, so it is followed there and back.
static void jump(struct unwind_instruction *instruction, unsigned link,
                 struct unwind_operand target, uint64_t address)
{
    instruction->target = target;
    if (link == RA) {
        instruction->flow = UNWIND_FLOW_CALL;
    } else if (link == ZERO && target.base == RA && !target.offset) {
        instruction->flow = UNWIND_FLOW_RETURN;
    } else if (link == T1 && target.base == T3) { // a stub of the procedure linkage table
        instruction->flow = UNWIND_FLOW_TAIL_CALL;
    } else {
        instruction->flow = UNWIND_FLOW_JUMP;
        assign(instruction, in_register(link), constant(address + instruction->size));
    }
}

// `condition` is as in a full instruction.
static void branch(struct unwind_instruction *instruction, unsigned condition, unsigned left,
                   unsigned right, uint64_t target)
{
    instruction->target = constant(target);
    instruction->flow = UNWIND_FLOW_BRANCH;
    if (condition > 1 || left == ZERO || right == ZERO)
        return;
    instruction->flow = condition ? UNWIND_FLOW_BRANCH_IF_UNEQUAL : UNWIND_FLOW_BRANCH_IF_EQUAL;
    instruction->compares_itself = true;
    instruction->compared[0] = left;
    instruction->compared[1] = right;
}

// ---- Constants ----

// Puts together a constant whose bits are scattered over an instruction. `places` has, from the
// instruction's bit `highest` down, the constant's bit that each one holds, as a digit in base 32,
// or a dot.
static uint64_t gather(uint32_t word, unsigned highest, const char *places)
{
    uint64_t value = 0;
    for (; *places; places++, highest--)
        if (*places != '.')
            value |= (uint64_t)field(word, highest, 1)
                     << (*places <= '9' ? *places - '0' : *places - 'a' + 10);
    return value;
}

// The first of `places` is the sign, and a letter or a digit as the others are.
static int64_t gather_signed(uint32_t word, unsigned highest, const char *places)
{
    uint64_t sign = gather(word, highest, (char[]){*places, '\0'});
    return (int64_t)(gather(word, highest, places) - 2 * sign);
}

// ---- Full instructions ----

enum opcode {
    LOAD = 0x03,
    LOAD_FLOAT = 0x07,
    FENCE = 0x0f,
    WITH_CONSTANT = 0x13,
    AUIPC = 0x17,
    WITH_CONSTANT_32 = 0x1b,
    STORE = 0x23,
    STORE_FLOAT = 0x27,
    ATOMIC = 0x2f,
    WITH_REGISTERS = 0x33,
    LUI = 0x37,
    WITH_REGISTERS_32 = 0x3b,
    FMADD = 0x43,
    FMSUB = 0x47,
    FNMSUB = 0x4b,
    FNMADD = 0x4f,
    FLOAT = 0x53,
    VECTOR = 0x57,
    BRANCH = 0x63,
    JALR = 0x67,
    JAL = 0x6f,
    SYSTEM = 0x73,
    VECTOR_CRYPTO = 0x77,
};

// Of the floating-point and vector instructions, only these write a general register.
static bool writes_general_register(uint32_t word)
{
    return matches(word, 0xf800007f, 0xa0000053) || // feq, flt, fle
           matches(word, 0xd800007f, 0xc0000053) || // fcvt to an integer; fmv.x, fclass
           matches(word, 0x0000707f, 0x00007057) || // vsetvl
           matches(word, 0xfc00707f, 0x40002057);   // vmv.x.s, vcpop, vfirst
}

static void decode_system(struct unwind_instruction *instruction, uint32_t word)
{
    const uint32_t unimp = 0xc0001073;
    if (word == ECALL) {
        instruction->flow = UNWIND_FLOW_SYSTEM_CALL;
        instruction->target = in_register(A7);
        clobber(instruction, in_register(A0));
    } else if (field(word, 12, 3) == 0 || word == unimp) { // ebreak, or privileged
        instruction->flow = UNWIND_FLOW_STOP;
    } else {
        clobber(instruction, in_register(field(word, 7, 5)));
    }
}

// Describes those that are modelled, and fails for the others.
static bool decode_modelled(struct unwind_instruction *instruction, uint32_t word, uint64_t address)
{
    unsigned result = field(word, 7, 5), left = field(word, 15, 5), right = field(word, 20, 5);
    int64_t low = signed_field(word, 20, 12), high = signed_field(word, 12, 20) * 4096;
    if (word == NOP || matches(word, 0xfff, AUIPC)) // or lpad
        instruction->flow = UNWIND_FLOW_PADDING;
    else if (matches(word, 0x7077, WITH_CONSTANT)) // addi; and addiw, which ends a constant
        add_constant(instruction, result, left, low);
    else if (matches(word, 0x707f, 0x7000 | WITH_CONSTANT)) // andi
        combine(instruction, result, left, DW_OP_and, constant(low));
    else if (matches(word, 0xbe00707f, WITH_REGISTERS)) // add, sub
        combine(instruction, result, left, field(word, 30, 1) ? DW_OP_minus : DW_OP_plus,
                in_register(right));
    else if (matches(word, 0xfe00707f, 0x7000 | WITH_REGISTERS)) // and
        combine(instruction, result, left, DW_OP_and, in_register(right));
    else if (matches(word, 0x7f, LUI))
        add_constant(instruction, result, ZERO, high);
    else if (matches(word, 0x7f, AUIPC))
        assign(instruction, in_register(result), constant(address + high));
    else if (matches(word, 0x707f, 0x3000 | LOAD)) // ld
        load(instruction, result, left, low);
    else if (matches(word, 0x707f, 0x3000 | STORE)) // sd
        store(instruction, right, left, signed_field(word, 25, 7) * 32 + field(word, 7, 5));
    else if (matches(word, 0x7f, BRANCH))
        branch(instruction, field(word, 12, 3), left, right,
               address + gather_signed(word, 31, "ca98765.............4321b"));
    else if (matches(word, 0x7f, JAL))
        jump(instruction, result,
             constant(address + gather_signed(word, 31, "ka987654321bjihgfedc")), address);
    else if (matches(word, 0x707f, JALR))
        jump(instruction, result, register_plus(left, low), address);
    else
        return false;
    return true;
}

static bool decode_full(struct unwind_instruction *instruction, uint32_t word, uint64_t address)
{
    if (decode_modelled(instruction, word, address))
        return true;
    switch (field(word, 0, 7)) {
    case LOAD:
    case WITH_CONSTANT:
    case WITH_CONSTANT_32:
    case WITH_REGISTERS:
    case WITH_REGISTERS_32:
    case ATOMIC:
        clobber(instruction, in_register(field(word, 7, 5)));
        return true;
    case FLOAT:
    case VECTOR:
        if (writes_general_register(word))
            clobber(instruction, in_register(field(word, 7, 5)));
        return true;
    case SYSTEM:
        decode_system(instruction, word);
        return true;
    case STORE:
    case LOAD_FLOAT:
    case STORE_FLOAT:
    case FENCE:
    case FMADD:
    case FMSUB:
    case FNMSUB:
    case FNMADD:
    case VECTOR_CRYPTO:
        return true;
    default: // a vendor's own, or longer than 32 bits
        return false;
    }
}

// ---- Compressed instructions ----

// Three bits name one of x8 to x15.
static unsigned short_register(uint32_t word, unsigned lowest)
{
    return 8 + field(word, lowest, 3);
}

static void decode_quadrant_0(struct unwind_instruction *instruction, uint32_t word)
{
    unsigned data = short_register(word, 2), base = short_register(word, 7);
    int64_t offset = (int64_t)gather(word, 12, "543...76");
    unsigned kind = field(word, 13, 3);
    if (kind == 0) // c.addi4spn
        add_constant(instruction, data, SP, (int64_t)gather(word, 12, "54987623"));
    else if (kind == 3) // c.ld
        load(instruction, data, base, offset);
    else if (kind == 7) // c.sd
        store(instruction, data, base, offset);
    else if (kind == 2 || (kind == 4 && !field(word, 11, 1))) // c.lw; c.lbu, c.lhu, c.lh
        clobber(instruction, in_register(data));
}

static void decode_quadrant_1(struct unwind_instruction *instruction, uint32_t word,
                              uint64_t address)
{
    unsigned result = field(word, 7, 5), left = short_register(word, 7), kind = field(word, 13, 3);
    int64_t small = gather_signed(word, 12, "5.....43210");
    if (word == 0x0001) // c.nop
        instruction->flow = UNWIND_FLOW_PADDING;
    else if (kind <= 2) // c.addi, c.addiw, c.li
        add_constant(instruction, result, kind == 2 ? ZERO : result, small);
    else if (kind == 3 && result == SP) // c.addi16sp
        add_constant(instruction, SP, SP, gather_signed(word, 12, "9.....46875"));
    else if (kind == 3) // c.lui; with 0 it is c.sspush or the like, and writes nothing
        add_constant(instruction, small ? result : ZERO, ZERO, small * 4096);
    else if (matches(word, 0xec00, 0x8800)) // c.andi
        combine(instruction, left, left, DW_OP_and, constant(small));
    else if (matches(word, 0xfc60, 0x8c00) || matches(word, 0xfc60, 0x8c60)) // c.sub, c.and
        combine(instruction, left, left, field(word, 5, 2) ? DW_OP_and : DW_OP_minus,
                in_register(short_register(word, 2)));
    else if (kind == 4)
        clobber(instruction, in_register(left));
    else if (kind == 5) // c.j
        jump(instruction, ZERO, constant(address + gather_signed(word, 12, "b498a673215")),
             address);
    else // c.beqz, c.bnez
        branch(instruction, kind & 1, left, ZERO, address + gather_signed(word, 12, "843...76215"));
}

static void decode_quadrant_2(struct unwind_instruction *instruction, uint32_t word,
                              uint64_t address)
{
    unsigned first = field(word, 7, 5), second = field(word, 2, 5), kind = field(word, 13, 3);
    if (kind == 0 || kind == 2) // c.slli, c.lwsp
        clobber(instruction, in_register(first));
    else if (kind == 3) // c.ldsp
        load(instruction, first, SP, (int64_t)gather(word, 12, "5.....43876"));
    else if (kind == 7) // c.sdsp
        store(instruction, second, SP, (int64_t)gather(word, 12, "543876"));
    else if (kind == 4 && second != ZERO) // c.add, c.mv
        combine(instruction, first, field(word, 12, 1) ? first : ZERO, DW_OP_plus,
                in_register(second));
    else if (kind == 4 && first != ZERO) // c.jalr, c.jr
        jump(instruction, field(word, 12, 1) ? RA : ZERO, in_register(first), address);
    else if (kind == 4) // c.ebreak
        instruction->flow = UNWIND_FLOW_STOP;
}

// ---- Sequences ----

// The head of a procedure linkage table ends with `jr t3`, and the first stub starts `auipc t3`.
static bool ends_lazy_binding(uint32_t word, const uint8_t *code, size_t size)
{
    return word == 0x000e0067 && matches(first_instruction(code + 4, size - 4), 0xfff, 0xe17);
}

bool unwind_riscv64_decode(const uint8_t *code, size_t size, uint64_t address,
                           struct unwind_instruction *instruction)
{
    uint32_t word = first_instruction(code, size);
    if (!word || address % 2)
        return false;
    *instruction = (struct unwind_instruction){.size = instruction_size(word)};
    if (ends_lazy_binding(word, code, size))
        jump(instruction, T1, in_register(T3), address);
    else if (field(word, 0, 2) == 0)
        decode_quadrant_0(instruction, word);
    else if (field(word, 0, 2) == 1)
        decode_quadrant_1(instruction, word, address);
    else if (field(word, 0, 2) == 2)
        decode_quadrant_2(instruction, word, address);
    else
        return decode_full(instruction, word, address);
    return true;
}
