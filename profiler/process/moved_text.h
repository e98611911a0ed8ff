// Recognises a binary's code after the program has copied it to anonymous memory at the same
// address, as huge-page loaders do.
#pragma once

#include "elf/binary.h"
#include "process/address_space.h"

// Whether `region` holds the code that `binary` has there when it is loaded with `bias`.
bool moved_text_matches(const struct region *region, struct target_memory *memory,
                        const struct binary *binary, uint64_t bias);

// Gives `region` the object and bias of the binary that `neighbour` maps a part of, if it holds
// that binary's code.
bool moved_text_adopt(struct region *region, struct objects *objects, const struct mapper *mapper,
                      const struct mapping *neighbour);
