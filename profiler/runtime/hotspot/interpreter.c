#include "runtime/hotspot/interpreter.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    MAX_SIZE = 4 << 20,
    LONGEST_EXIT = 64,
};

struct codelet {
    uint32_t start, end;
    uint32_t link; // in an entry: where it starts to make the frame, or 0 if it makes none
    bool is_entry, is_returned_to;
};

struct hotspot_interpreter {
    uint64_t start, read_time;
    uint32_t size;
    bool is_finished; // it has been seen to run
    VECTOR(struct codelet) codelets;
    uint8_t code[];
};

void hotspot_interpreter_destroy(struct hotspot_interpreter *interpreter)
{
    if (interpreter)
        vector_deinit(&interpreter->codelets);
    free(interpreter);
}

static void list_codelets(struct hotspot_jvm *jvm, struct hotspot_interpreter *interpreter)
{
    // push rax; push rbp; mov rbp, rsp; push r13
    static const uint8_t link[] = {0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55};
    struct remote *memory = jvm->memory;
    for (uint32_t start = 0, size; start < interpreter->size; start += size) {
        uint64_t address = interpreter->start + start;
        size = remote_u32(memory, address + jvm->layout.codelet_size);
        char name[64];
        if (size < 2 * sizeof address || size > interpreter->size - start ||
            !remote_text(memory, remote_u64(memory, address + jvm->layout.codelet_name), name,
                         sizeof name))
            break;
        bool is_entry = strstr(name, "method entry point");
        const uint8_t *found =
            is_entry ? memmem(interpreter->code + start, size, link, sizeof link) : NULL;
        vector_push(&interpreter->codelets,
                    (struct codelet){start, start + size, found ? found - interpreter->code : 0,
                                     is_entry,
                                     strstr(name, "return entry points") ||
                                         strstr(name, "deoptimization entry points")});
    }
}

// It is generated once, before any Java code runs. But it may be read while that is under way.
static void update(struct hotspot_jvm *jvm)
{
    struct remote *memory = jvm->memory;
    struct hotspot_interpreter *known = jvm->interpreter;
    if (known && (known->is_finished || known->read_time >= jvm->time))
        return;
    uint64_t now = clock_now();
    memory->failed = false;
    uint64_t queue = remote_u64(memory, jvm->layout.interpreter);
    uint64_t start = remote_u64(memory, queue + jvm->layout.queue_buffer);
    uint32_t size = remote_u32(memory, queue + jvm->layout.queue_end);
    if (known)
        known->read_time = now;
    if (memory->failed || size > MAX_SIZE || (known && known->size == size))
        return;
    struct hotspot_interpreter *fresh = must_allocate(1, sizeof *fresh + size);
    *fresh = (struct hotspot_interpreter){start, now, .size = size};
    if (remote_read(memory, start, fresh->code, size))
        list_codelets(jvm, fresh);
    hotspot_interpreter_destroy(memory->failed ? fresh : known);
    jvm->interpreter = memory->failed ? known : fresh;
}

static const struct codelet *find_codelet(const struct hotspot_interpreter *interpreter,
                                          uint64_t pc)
{
    if (!interpreter || pc - interpreter->start >= interpreter->size)
        return NULL;
    size_t low = 0, high = interpreter->codelets.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (interpreter->codelets.items[middle].end <= pc - interpreter->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < interpreter->codelets.count ? &interpreter->codelets.items[low] : NULL;
}

// From the number in an instruction.
static uint8_t dwarf_number(unsigned low_bits, bool is_extended)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return is_extended ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

// Every way out of a frame is: leave; pop RETURN; mov rsp, SP; and soon an indirect jump. If that
// starts at `code` and the instruction `distance` bytes on is part of it, this fills in `state`.
static bool match_exit(struct cursor code, size_t distance, struct hotspot_interpreter_state *state)
{
    const uint8_t *start = code.next;
    if (cursor_number(&code, 1) != 0xc9)
        return false;
    uint8_t pop = cursor_number(&code, 1);
    bool is_extended = pop == 0x41;
    if (is_extended)
        pop = cursor_number(&code, 1);
    uint32_t move = cursor_number(&code, 3);
    if ((pop & 0xf8) != 0x58 || (move & 0xf8fffe) != 0xe08b48)
        return false;
    for (const uint8_t *byte = code.next; byte + 1 < start + distance; byte++)
        if (byte[0] == 0xff && (byte[1] & 0x38) == 0x20)
            return false;
    state->phase = distance == 1 ? HOTSPOT_LEFT : HOTSPOT_POPPED;
    state->return_register = dwarf_number(pop, is_extended);
    state->sp_register = dwarf_number(move >> 16, move & 1);
    return true;
}

struct hotspot_interpreter_state hotspot_interpreter_at(struct hotspot_jvm *jvm, uint64_t pc,
                                                        bool is_return_address)
{
    const struct codelet *codelet = find_codelet(jvm->interpreter, pc);
    if (!codelet) {
        update(jvm);
        codelet = find_codelet(jvm->interpreter, pc);
    }
    if (!codelet)
        return (struct hotspot_interpreter_state){HOTSPOT_OUTSIDE, .pushed = 0};

    // A sample from before the copy was made shows that it had all been generated by then.
    jvm->interpreter->is_finished |= jvm->time <= jvm->interpreter->read_time;
    struct hotspot_interpreter_state state = {HOTSPOT_RUNNING,
                                              .is_returned_to = codelet->is_returned_to};
    uint32_t offset = pc - jvm->interpreter->start;
    if (codelet->is_entry && !codelet->link) {
        state.phase = HOTSPOT_INTRINSIC;
    } else if (codelet->is_entry && offset <= codelet->link) {
        state.phase = HOTSPOT_ENTERING;
    } else if (codelet->is_entry && offset <= codelet->link + 5) {
        state.phase = HOTSPOT_LINKING;
        state.pushed = offset > codelet->link + 1 ? sizeof(uint64_t) : 0;
    } else if (!is_return_address) {
        for (uint32_t back = 1; back <= MIN(LONGEST_EXIT, offset - codelet->start); back++) {
            uint32_t from = offset - back;
            if (match_exit(cursor_over(jvm->interpreter->code + from, codelet->end - from), back,
                           &state))
                break;
        }
    }
    return state;
}
