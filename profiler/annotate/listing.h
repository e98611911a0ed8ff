// An excerpt's bytes cut into instructions, each with its samples.
//
// Decoding from a wrong byte gives plausible nonsense, so it begins only where an instruction is
// known to: at a function's start, at a sampled address, and wherever those lead.
#pragma once

#include "annotate/disassembler.h"
#include "annotate/excerpt.h"

struct listing_row {
    uint64_t address, size;
    bool is_decoded; // otherwise it stands for bytes that may be anything
    bool is_target;  // of a jump within the excerpt
    uint32_t place;  // of its samples, or 0
    uint64_t self, calls;
};

struct listing {
    const struct excerpt *excerpt;
    const struct disassembler *disassembler;
    VECTOR(struct listing_row) rows; // which cover every byte
};

void listing_init(struct listing *listing, const struct excerpt *excerpt,
                  const struct disassembler *disassembler);
void listing_deinit(struct listing *listing);

// Decodes the instruction at an address within the excerpt.
bool listing_decode(const struct listing *listing, uint64_t address,
                    struct instruction *instruction);
