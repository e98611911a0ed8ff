// Asks the kernel for the name of one address at a time.
//
// Listing /proc/kallsyms costs the kernel as much as all the rest of a short profile, and the list
// has no sizes and goes stale. A BPF program that prints its argument with `%pS` has none of these
// drawbacks. It is attached to nothing, and goes away with its descriptor.
#pragma once

#include "symbol/kallsyms.h"

struct kernel_query;

// Returns null without CAP_BPF and CAP_PERFMON, or before Linux 5.13.
struct kernel_query *kernel_query_create(void);

// Takes null.
void kernel_query_destroy(struct kernel_query *query);

bool kernel_query_find(struct kernel_query *query, uint64_t address,
                       struct kernel_function *function);

// Reads "NAME+0xOFFSET/0xSIZE [MODULE]" in place.
bool kernel_query_parse(char *text, uint64_t address, struct kernel_function *function);
