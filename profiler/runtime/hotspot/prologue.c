#include "runtime/hotspot/prologue.h"

enum {
    WORD = 8,
    LONGEST_PROLOGUE = 128,
    BEFORE = 16, // how much code is looked at around an instruction
    AFTER = 48,
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    RET = 0xc3,
    JMP = 0xe9,
    ADD_RSP = 0xc4, // the last byte before the amount
    SUB_RSP = 0xec,
};

static const struct hotspot_extent frameless = {WORD, false}, linked = {2 * WORD, true};

// The length of the instruction at `code` if it moves the stack pointer by `amount`, or 0.
static size_t match_move(const uint8_t code[7], uint8_t direction, uint32_t amount)
{
    if (code[0] != 0x48 || code[2] != direction)
        return 0;
    if (code[1] == 0x83)
        return code[3] == amount ? 4 : 0;
    return code[1] == 0x81 && !memcmp(code + 3, &amount, sizeof amount) ? 7 : 0;
}

// A prologue is "push rbp; [mov rbp, rsp;] sub rsp, N", or "sub rsp, N; mov [rsp + N - 8], rbp".
static struct hotspot_extent in_prologue(const struct hotspot_blob *blob, uint64_t pc,
                                         struct remote *memory)
{
    const struct hotspot_extent whole = {blob->frame_size, true};
    uint8_t bytes[BEFORE + LONGEST_PROLOGUE + BEFORE], *code = bytes + BEFORE;
    remote_read(memory, blob->entry - BEFORE, bytes, sizeof bytes);
    ptrdiff_t offset = pc - blob->entry;
    for (ptrdiff_t i = 0; i < LONGEST_PROLOGUE; i++) {
        ptrdiff_t length = match_move(code + i, SUB_RSP, blob->frame_size - WORD);
        if (length)
            return offset <= i ? frameless
                               : (struct hotspot_extent){blob->frame_size, offset > i + length};
        ptrdiff_t push = code[i - 1] == PUSH_RBP ? i - 1 : i - 4;
        if (code[push] == PUSH_RBP && match_move(code + i, SUB_RSP, blob->frame_size - 2 * WORD))
            return offset <= push ? frameless : offset <= i ? linked : whole;
    }
    return pc < blob->frame_complete ? (struct hotspot_extent){0} : whole;
}

// Whether only a safepoint poll lies between `code` and a return.
static bool leads_to_return(const uint8_t code[AFTER])
{
    static const struct {
        const char *start;
        uint8_t length;
    } polls[] = {
        {"\x49\x3b\xa7", 7}, {"\x49\x3b\x67", 4}, // cmp rsp, [r15 + N]
        {"\x0f\x87", 6},                          // ja
        {"\x4d\x8b\x97", 7}, {"\x4d\x8b\x57", 4}, // mov r10, [r15 + N]
        {"\x49\xba", 10},                         // mov r10, N
        {"\x41\x85\x02", 3}, {"\x85\x05", 6},     // test [r10], eax; test [rip + N], eax
    };
    size_t offset = 0;
    array_for_each (poll, polls)
        if (!memcmp(code + offset, poll->start, strlen(poll->start)))
            offset += poll->length;
    return offset < AFTER && code[offset] == RET;
}

// Whether "add rsp, N" for the whole frame ends at `end`.
static bool follows_release(const uint8_t *end, uint32_t frame_size)
{
    return match_move(end - 4, ADD_RSP, frame_size - 2 * WORD) == 4 ||
           match_move(end - 7, ADD_RSP, frame_size - 2 * WORD) == 7;
}

struct hotspot_extent hotspot_extent_at(const struct hotspot_blob *blob, uint64_t pc,
                                        struct remote *memory)
{
    // Before the entry is the check of the receiver's class.
    if (pc < blob->frame_complete && pc <= blob->entry)
        return frameless;
    if (pc - blob->entry < LONGEST_PROLOGUE && pc < blob->stubs) {
        struct hotspot_extent extent = in_prologue(blob, pc, memory);
        if (extent.size != blob->frame_size || !extent.is_fp_saved)
            return extent;
    }
    uint8_t bytes[BEFORE + AFTER], *code = bytes + BEFORE;
    remote_read(memory, pc - BEFORE, bytes, sizeof bytes);
    // Among the stubs after the body, "mov rbx, METHOD; jmp" is how it calls the interpreter.
    if (pc >= blob->stubs)
        return !memcmp(code, "\x48\xbb", 2) || (code[0] == JMP && !memcmp(code - 10, "\x48\xbb", 2))
                   ? frameless
                   : (struct hotspot_extent){0};
    if (code[0] == POP_RBP && follows_release(code, blob->frame_size))
        return linked;
    if (leads_to_return(code) ||
        (code[-1] == POP_RBP && follows_release(code - 1, blob->frame_size)))
        return frameless;
    return (struct hotspot_extent){blob->frame_size, true};
}
