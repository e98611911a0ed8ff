// The kernel's list of its symbols, read only as far as the addresses that are asked for.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What it points at lasts until the next search.
struct kernel_function {
    const char *name;
    const char *module; // null in the kernel's image
    uint64_t start, size;
};

struct kallsyms;

// `path` must outlive the result.
struct kallsyms *kallsyms_create(const char *path);
void kallsyms_destroy(struct kallsyms *list);

// Whether the list cannot be read, or has zeros for addresses.
bool kallsyms_is_hidden(const struct kallsyms *list);

// Modules and BPF programs come and go, so an address outside the kernel's image has the list read
// again: at once the first few times, and then at most once a second by `now`.
bool kallsyms_find(struct kallsyms *list, uint64_t address, uint64_t now,
                   struct kernel_function *function);
