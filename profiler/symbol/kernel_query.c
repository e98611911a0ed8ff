#include "symbol/kernel_query.h"

#include <ctype.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"

enum {
    TEXT_SIZE = 640,       // the longest name, two numbers and a module
    SNPRINTF_HELPER = 165, // BPF_FUNC_snprintf, which older headers lack
    TAG_DIGITS = 16,
};

struct kernel_query {
    int format, answer; // maps of one text each
    int program;
    char text[TEXT_SIZE];
};

// The kernel wants the bytes that a command does not use to be zero.
static const union bpf_attr NO_ATTRIBUTES;

static int call(enum bpf_cmd command, union bpf_attr *attributes)
{
    return syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

static int create_map(uint32_t flags)
{
    union bpf_attr attributes = NO_ATTRIBUTES;
    attributes.map_type = BPF_MAP_TYPE_ARRAY;
    attributes.key_size = sizeof(uint32_t);
    attributes.value_size = TEXT_SIZE;
    attributes.max_entries = 1;
    attributes.map_flags = flags;
    return call(BPF_MAP_CREATE, &attributes);
}

// `text` is null for a command that takes none.
static bool use_map(enum bpf_cmd command, int map, char *text)
{
    uint32_t key = 0;
    union bpf_attr attributes = NO_ATTRIBUTES;
    attributes.map_fd = map;
    attributes.key = text ? (uintptr_t)&key : 0;
    attributes.value = (uintptr_t)text;
    return call(command, &attributes) == 0;
}

// snprintf(answer, TEXT_SIZE, format, arguments[0])
static int load_program(const struct kernel_query *query)
{
    // NOLINTBEGIN(misc-redundant-expression): some parts of an opcode are 0
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, query->answer},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, TEXT_SIZE},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, query->format},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, SNPRINTF_HELPER},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    // NOLINTEND(misc-redundant-expression)
    union bpf_attr attributes = NO_ATTRIBUTES;
    attributes.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    attributes.insns = (uintptr_t)code;
    attributes.insn_cnt = ARRAY_LENGTH(code);
    // The helper is only for programs whose licence is compatible with the kernel's.
    attributes.license = (uintptr_t) "Dual MIT/GPL";
    strcpy(attributes.prog_name, "flamewalk_names"); // NOLINT(clang-analyzer-security.*): it fits
    return call(BPF_PROG_LOAD, &attributes);
}

static bool ask(struct kernel_query *query, uint64_t address)
{
    union bpf_attr attributes = NO_ATTRIBUTES;
    attributes.test.prog_fd = query->program;
    attributes.test.ctx_in = (uintptr_t)&address;
    attributes.test.ctx_size_in = sizeof address;
    // The program returns what snprintf did, so a failure never passes for the previous answer.
    return call(BPF_PROG_TEST_RUN, &attributes) == 0 && (int32_t)attributes.test.retval > 0 &&
           use_map(BPF_MAP_LOOKUP_ELEM, query->answer, query->text);
}

struct kernel_query *kernel_query_create(void)
{
    struct kernel_query *query = must_allocate(1, sizeof *query);
    *query = (struct kernel_query){create_map(BPF_F_RDONLY_PROG), create_map(0), -1, "%pS"};
    if (use_map(BPF_MAP_UPDATE_ELEM, query->format, query->text) &&
        use_map(BPF_MAP_FREEZE, query->format, NULL))
        query->program = load_program(query);
    if (ask(query, 0))
        return query;
    kernel_query_destroy(query);
    return NULL;
}

void kernel_query_destroy(struct kernel_query *query)
{
    if (!query)
        return;
    close_indirect(&query->program);
    close_indirect(&query->answer);
    close_indirect(&query->format);
    free(query);
}

// The kernel gives these no module, and has functions of its own that start the same way.
static bool is_bpf_code(const char *name)
{
    if (text_starts_with(name, "bpf_prog_"))
        return strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == TAG_DIGITS;
    return text_starts_with(name, "bpf_trampoline_") &&
           isdigit((unsigned char)name[strlen("bpf_trampoline_")]);
}

bool kernel_query_parse(char *text, uint64_t address, struct kernel_function *function)
{
    char *rest = strchr(text, '+');
    if (!rest)
        return false;
    *rest = '\0';
    uint64_t offset = strtoull(rest + 1, &rest, 16);
    uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
    *function =
        (struct kernel_function){text, is_bpf_code(text) ? "bpf" : NULL, address - offset, size};
    if (text_starts_with(rest, " [")) {
        function->module = rest += strlen(" [");
        rest[strcspn(rest, " ]")] = '\0';
    }
    return offset < size;
}

bool kernel_query_find(struct kernel_query *query, uint64_t address,
                       struct kernel_function *function)
{
    return ask(query, address) && kernel_query_parse(query->text, address, function);
}
