#include "runtime/onednn/generator.h"

#include <string.h>

#include "base/text.h"

enum {
    MOST_CLASSES = 1 << 16,
    MOST_ANCESTORS = 64,
    MOST_BASES = 8,
    MOST_METHODS = 32,
    CODE_ARRAY_WORDS = 32, // its buffer is described within these
    CODE_ALIGNMENT = 4096,
    LARGEST_CODE = 16 << 20,
    LARGEST_OFFSET = 1 << 16,
};

// What the Itanium C++ ABI puts before the address that an object has for its virtual table.
struct vtable_prefix {
    int64_t offset_to_top;
    uint64_t type;
};

// A std::type_info. What follows its name depends on its own class.
struct type_info {
    uint64_t vtable, name;
    union {
        uint64_t only_base;
        struct {
            uint32_t flags, base_count;
        };
    };
    struct {
        uint64_t type;
        int64_t offset_and_flags;
    } bases[MOST_BASES];
};

#define BASE_IS_VIRTUAL 1
#define BASE_OFFSET_SHIFT 8

void generator_classes_deinit(struct generator_classes *classes)
{
    map_deinit(&classes->by_vtable);
}

static bool is_named(struct remote *memory, uint64_t type, const char *wanted)
{
    char name[64];
    return remote_text(memory, remote_u64(memory, type + offsetof(struct type_info, name)), name,
                       sizeof name) &&
           !strcmp(name, wanted);
}

static struct vtable_prefix read_prefix(struct remote *memory, uint64_t vtable)
{
    struct vtable_prefix prefix;
    remote_read(memory, vtable - sizeof prefix, &prefix, sizeof prefix);
    return prefix;
}

// The offset of the CodeArray in a class, or -1.
static int64_t find_code_array(struct remote *memory, uint64_t type, int *budget)
{
    if (--*budget < 0)
        return -1;
    if (is_named(memory, type, "N5Xbyak9CodeArrayE"))
        return 0;
    struct type_info info;
    remote_read(memory, type, &info, offsetof(struct type_info, bases));
    uint64_t kind = read_prefix(memory, info.vtable).type;
    if (is_named(memory, kind, "N10__cxxabiv120__si_class_type_infoE"))
        return find_code_array(memory, info.only_base, budget);
    if (!is_named(memory, kind, "N10__cxxabiv121__vmi_class_type_infoE") ||
        info.base_count > MOST_BASES)
        return -1;
    remote_read(memory, type + offsetof(struct type_info, bases), info.bases,
                info.base_count * sizeof *info.bases);
    for (size_t i = 0; i < info.base_count; i++) {
        int64_t offset = info.bases[i].offset_and_flags >> BASE_OFFSET_SHIFT;
        if (info.bases[i].offset_and_flags & BASE_IS_VIRTUAL || (uint64_t)offset > LARGEST_OFFSET)
            continue;
        int64_t within = find_code_array(memory, info.bases[i].type, budget);
        if (within >= 0)
            return offset + within;
    }
    return -1;
}

// Whether it is the table that a CodeArray has while it is part of a larger object. A destructor
// puts CodeArray's own in its place, so this also shows that the object is alive.
static bool is_code_array_table(struct generator_classes *classes, struct remote *memory,
                                uint64_t vtable)
{
    enum {
        NO = 1,
        YES
    };
    uint64_t known = map_get(&classes->by_vtable, vtable);
    if (known)
        return known == YES;
    struct vtable_prefix prefix = read_prefix(memory, vtable);
    bool is_table =
        generator_may_be_vtable(classes, prefix.type) && prefix.offset_to_top <= 0 &&
        prefix.offset_to_top >= -LARGEST_OFFSET &&
        !is_named(memory, prefix.type, "N5Xbyak9CodeArrayE") &&
        find_code_array(memory, prefix.type, &(int){MOST_ANCESTORS}) + prefix.offset_to_top == 0;
    if (!memory->timed_out && classes->by_vtable.count < MOST_CLASSES)
        map_put(&classes->by_vtable, vtable, is_table ? YES : NO);
    return is_table;
}

// Its members `maxSize_`, `top_` and `size_` are neighbours, after some that vary.
static bool find_buffer(struct remote *memory, uint64_t code_array, struct generator *generator)
{
    uint64_t words[CODE_ARRAY_WORDS];
    remote_read(memory, code_array, words, sizeof words);
    for (size_t i = 1; i + 2 < CODE_ARRAY_WORDS; i++) {
        uint64_t capacity = words[i], code = words[i + 1], size = words[i + 2];
        if (capacity >= CODE_ALIGNMENT && capacity <= LARGEST_CODE && size && size <= capacity &&
            code && code % CODE_ALIGNMENT == 0) {
            generator->address = code_array;
            generator->code = code;
            generator->code_size = size;
            return true;
        }
    }
    return false;
}

// The text that a method returns, if all it does is return a constant.
static bool read_constant(struct remote *memory, uint64_t method, char *text, size_t size)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, lea_rax[] = {0x48, 0x8d, 0x05},
                         push_rbp = 0x55, mov_rbp[] = {0x48, 0x89, 0xe5}, pop_rbp = 0x5d,
                         mov_eax = 0xb8, ret = 0xc3;
    uint8_t code[24];
    remote_read(memory, method, code, sizeof code);
    size_t at = memcmp(code, endbr64, sizeof endbr64) ? 0 : sizeof endbr64;
    uint64_t address = 0;
    while (at + sizeof lea_rax + sizeof(int32_t) <= sizeof code && code[at] != ret) {
        int32_t operand;
        if (code[at] == push_rbp || code[at] == pop_rbp) {
            at++;
        } else if (!memcmp(code + at, mov_rbp, sizeof mov_rbp)) {
            at += sizeof mov_rbp;
        } else if (!memcmp(code + at, lea_rax, sizeof lea_rax)) {
            memcpy(&operand, code + at + sizeof lea_rax, sizeof operand);
            at += sizeof lea_rax + sizeof operand;
            address = method + at + operand;
        } else if (code[at] == mov_eax) {
            memcpy(&operand, code + at + 1, sizeof operand);
            at += 1 + sizeof operand;
            address = (uint32_t)operand;
        } else {
            return false;
        }
    }
    return address && at < sizeof code && code[at] == ret &&
           remote_text(memory, address, text, size);
}

// `name` is the method before `source_file`, which returns __FILE__.
static bool find_name(struct remote *memory, uint64_t vtable, struct generator *generator)
{
    for (size_t i = 0; i < MOST_METHODS; i++) {
        uint64_t methods[2];
        char file[1024];
        // A null is the start of the next table, which may be another class's.
        if (!remote_read(memory, vtable + i * sizeof *methods, methods, sizeof methods) ||
            (int64_t)methods[1] <= 0)
            return false;
        if (read_constant(memory, methods[1], file, sizeof file) &&
            (text_ends_with(file, ".cpp") || text_ends_with(file, ".hpp")))
            return read_constant(memory, methods[0], generator->name, sizeof generator->name) &&
                   *generator->name;
    }
    return false;
}

bool generator_read(struct generator_classes *classes, struct remote *memory, uint64_t address,
                    uint64_t vtable, struct generator *generator)
{
    if (!is_code_array_table(classes, memory, vtable) || !find_buffer(memory, address, generator))
        return false;
    struct vtable_prefix prefix = read_prefix(memory, vtable);
    uint64_t primary = remote_u64(memory, address + prefix.offset_to_top);
    return generator_may_be_vtable(classes, primary) &&
           read_prefix(memory, primary).type == prefix.type &&
           find_name(memory, primary, generator);
}
