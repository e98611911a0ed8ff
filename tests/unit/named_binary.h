// Binaries that a test builds in its directory, and the names in them.
#pragma once

#include "symbol/symbols.h"

#define WORKLOAD(name) " \"$TESTS/workloads/" name "\" "

struct named_binary {
    struct binary *binary;
    struct symbols *symbols;
};

// Fails the test if the command does.
void run_shell(const char *format, ...) PRINTF_LIKE(1);

// These end the test unless the command succeeds: the first as MISSING, the second as SKIP.
void need_shell(const char *command);
void need_machine(const char *command);

// See tests/each_version.sh.
void for_each_version(const char *program, void (*check)(const char *path));

// The hexadecimal number that a command prints.
uint64_t shell_number(const char *format, ...) PRINTF_LIKE(1);

uint64_t address_of_symbol(const char *path, const char *name);

// `search` may be null.
struct named_binary named_binary_open(const char *path, const struct debug_search *search);
void named_binary_close(struct named_binary *binary);

#define AUTO_BINARY CLEANUP(named_binary_close) struct named_binary

// "function;inlined;inlined", or "" for no name. Lasts until the next call.
const char *named_binary_chain(struct named_binary *binary, uint64_t address);

// Whether any address of the binary's code has this chain.
bool named_binary_has(struct named_binary *binary, const char *chain);
