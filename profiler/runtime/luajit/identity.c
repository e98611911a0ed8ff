#include "runtime/luajit/identity.h"

#include "base/hash.h"

enum {
    LARGEST_PROTO = 4 << 20,
};

struct luajit_identity luajit_identify_proto(struct remote *memory, uint64_t proto)
{
    if (!luajit_has_type(memory, proto, LUAJIT_TYPE_PROTO))
        return (struct luajit_identity){0};
    // Its constants lie in the same block of memory, after its bytecode.
    uint64_t size = remote_u32(memory, proto + LUAJIT_PROTO_SIZE);
    uint64_t count = remote_u32(memory, proto + LUAJIT_PROTO_INSTRUCTION_COUNT);
    uint64_t constants = remote_u64(memory, proto + LUAJIT_PROTO_CONSTANTS) - proto;
    if (size > LARGEST_PROTO || constants > size ||
        constants < LUAJIT_PROTO_HEADER_SIZE + 4 * count)
        return (struct luajit_identity){0};

    // A string's header has a hash of its text, and a serial number.
    uint8_t name[LUAJIT_STRING_TEXT - LUAJIT_OBJECT_TYPE];
    remote_read(memory, remote_u64(memory, proto + LUAJIT_PROTO_CHUNK_NAME) + LUAJIT_OBJECT_TYPE,
                name, sizeof name);
    if (name[0] != LUAJIT_TYPE_STRING)
        return (struct luajit_identity){0};
    uint64_t chunk = hash_bytes(name, sizeof name);
    uint64_t parts[] = {proto, chunk, size, count,
                        remote_u32(memory, proto + LUAJIT_PROTO_FIRST_LINE)};
    return (struct luajit_identity){hash_bytes(parts, sizeof parts) | 1, proto, chunk, size};
}

struct luajit_identity luajit_identify_closure(struct remote *memory, uint64_t closure)
{
    if (!luajit_has_type(memory, closure, LUAJIT_TYPE_CLOSURE))
        return (struct luajit_identity){0};
    uint64_t kind = remote_number(memory, closure + LUAJIT_CLOSURE_KIND, 1);
    if (kind == LUAJIT_KIND_LUA)
        return luajit_identify_proto(memory, remote_u64(memory, closure + LUAJIT_CLOSURE_BYTECODE) -
                                                 LUAJIT_PROTO_HEADER_SIZE);
    // Any other kind is the number of a built-in function.
    uint64_t native =
        kind == LUAJIT_KIND_C ? remote_u64(memory, closure + LUAJIT_CLOSURE_C_FUNCTION) : kind;
    return (struct luajit_identity){.key = hash_number(native) | 1};
}
