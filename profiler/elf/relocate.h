// Finishes an object file that a JIT has loaded, so that it reads like a linked one.
//
// A JIT notes each section's address in the file's headers, but applies relocations only to its
// own copies of the sections.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Copies the header of a section of the 64-bit file in `image`. Fails past the last.
bool relocate_get_section(const uint8_t *image, size_t size, size_t index, Elf64_Shdr *header);

// Sets the address of a section.
void relocate_place_section(uint8_t *image, size_t size, size_t index, uint64_t address);

// Makes symbols absolute, and applies the relocations of all but code. Does nothing unless it is a
// relocatable file. Call it once.
void relocate(uint8_t *image, size_t size);
