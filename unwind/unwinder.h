// The unwinder's state, and how it learns about the sites that a walk meets.
#pragma once

#include "code_reader.h"
#include "evaluate.h"
#include "sites.h"
#include "tables.h"

struct unwinder {
    const struct unwind_arch *arch;
    struct unwind_target target;

    bool is_cfi_only;    // how the sites were learnt
    uint64_t code_epoch; // the last sample's
    uint32_t epoch;      // counts its changes

    struct unwind_pool pool; // the rules that belong to no binary's tables
    struct unwind_sites sites;
};

// Call before each walk. Rules stay where they are until the next call.
void unwind_begin(struct unwinder *unwinder, enum unwind_mode mode, uint64_t code_epoch);

// The site, checked against the code of this epoch, or null if it is not in executable memory. It
// stays where it is until the next call; the functions below do not move it.
struct unwind_site *unwind_site_at(struct unwinder *unwinder, uint64_t pc, bool is_return_address);

// What the target says about `address`; zeros if it is not executable.
struct unwind_code unwind_code_at(const struct unwinder *unwinder, uint64_t address);

// The function around `address`, from call-frame information or from its runtime; zeros if unknown.
struct unwind_extent unwind_function_at(const struct unwinder *unwinder, uint64_t address);

static inline size_t unwind_copy_code(const struct unwinder *unwinder, uint64_t address,
                                      void *bytes, size_t size)
{
    return unwinder->target.read_code(unwinder->target.context, address, bytes, size);
}

// Runs the code reader with no help from symbols, call-frame information or earlier readings.
struct unwind_reading unwind_read_unaided(const struct unwinder *unwinder, uint64_t pc,
                                          bool is_return_address);

// The call that ends at `pc`, and where a direct one goes.
enum unwind_call unwind_call_before(const struct unwinder *unwinder, uint64_t pc, uint64_t *callee);

bool unwind_returns_from_signal(const struct unwinder *unwinder, uint64_t pc);

// Whether `rule`, which a binary's tables give for `address`, ignores a frame that the code makes.
bool unwind_is_cfi_blank(struct unwinder *unwinder, const struct unwind_code *code,
                         uint64_t address, const struct unwind_rule *rule);

// Gives the site a rule, if any method that the mode allows has one.
void unwind_learn_rule(struct unwinder *unwinder, struct unwind_site *site);

// Call when a site's call-frame information has led to no caller. Returns true if the code reader
// found a certain rule, which has replaced it.
bool unwind_reread(struct unwinder *unwinder, struct unwind_site *site);

// The frame pointer that the site's function must have when its stack pointer is `sp`, or 0.
uint64_t unwind_find_frame_pointer(struct unwinder *unwinder, struct unwind_site *site,
                                   uint64_t sp);

// Gives the site the frame pointer's rule, and the checks that a caller found by it must pass.
void unwind_use_frame_pointer(const struct unwinder *unwinder, struct unwind_site *site);

// Decides those of UNWIND_SITE_RETURNED_TO and UNWIND_SITE_OPEN_CALL that are in `flags`.
void unwind_learn_call(struct unwinder *unwinder, struct unwind_site *site, uint16_t flags);

// Decides UNWIND_SITE_PLANTED, and returns it.
bool unwind_note_planted(struct unwinder *unwinder, struct unwind_site *site);

// Whether the site is at a program's entry point, or in the code with which a library or the Go
// runtime starts a process, a thread or a coroutine.
bool unwind_is_start(struct unwinder *unwinder, struct unwind_site *site);
bool unwind_is_start_frame(struct unwinder *unwinder, const struct unwind_frame *frame);
