// Finds a binary's separate debug file.
#pragma once

#include "elf/binary.h"

// Searches this machine by build ID and by debuglink, and returns a descriptor of a file that
// matches the binary, or -1. `file` is the calling thread's handle on the binary, or null.
int debug_file_open(const struct binary *binary, struct elf_file *file);

// Whether `file` is the one that is wanted.
typedef bool debug_file_check(struct elf_file *file, const void *context);

// Finds a further file that the binary's debug information refers to: at `path` as the process
// sees it, or by its base name beside the binary or in one of the user's directories.
int debug_file_open_path(const struct binary *binary, const char *path, debug_file_check *check,
                         const void *context);

// Finds the file with this build ID, in which dwz put what several debug files share.
int debug_file_open_shared(const struct binary *binary, const char *path, const uint8_t *build_id,
                           size_t size);

bool debug_file_has_build_id(int descriptor, const uint8_t *build_id, size_t size);
