#include "runtime/erlang/erlang.h"

#include "elf/symbol_lookup.h"

// Each process starts with the address of the code that ends it as its only return address.
struct erlang {
    uint64_t variable;    // `beam_normal_exit`, which is set once
    uint64_t normal_exit; // 0 until then
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    (void)error;
    struct erlang found = {.variable = symbol_lookup_exported(binary, "beam_normal_exit")};
    return found.variable ? memcpy(must_allocate(1, sizeof found), &found, sizeof found) : NULL;
}

static void *attach(const void *layout, uint64_t bias)
{
    struct erlang *erlang = must_allocate(1, sizeof *erlang);
    erlang->variable = ((const struct erlang *)layout)->variable + bias;
    return erlang;
}

static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct erlang *erlang = state;
    if (!erlang->normal_exit)
        erlang->normal_exit = remote_u64(memory, erlang->variable);
    // A return address is looked up by the byte before it.
    code->is_before_planted = erlang->normal_exit && address == erlang->normal_exit - 1;
    return code->is_before_planted;
}

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .recognize = recognize,
    .attach = attach,
    .detach = free,
    .find_code = find_code,
    .only_names = true,
};
