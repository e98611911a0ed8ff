#include "unwinder.h"

#include <stdlib.h>

// Past either of these the cache starts afresh, which bounds its memory when code churns.
enum {
    MAX_SITES = 60000,
    MAX_RULES = 8000
};

struct unwinder *unwinder_create(int machine, const struct unwind_target *target)
{
    const struct unwind_arch *arch = unwind_arch_find(machine);
    struct unwinder *unwinder = arch ? calloc(1, sizeof *unwinder) : NULL;
    if (!unwinder || !unwind_sites_init(&unwinder->sites)) {
        free(unwinder);
        return NULL;
    }
    unwinder->arch = arch;
    unwinder->target = *target;
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    unwind_sites_deinit(&unwinder->sites);
    unwind_pool_clear(&unwinder->pool);
    free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder, uint64_t start, uint64_t end)
{
    unwind_sites_remove(&unwinder->sites, start, end);
}

void unwind_begin(struct unwinder *unwinder, enum unwind_mode mode, uint64_t code_epoch)
{
    unwinder->epoch += code_epoch != unwinder->code_epoch;
    unwinder->code_epoch = code_epoch;
    bool is_cfi_only = mode == UNWIND_MODE_CHAIN ? unwinder->is_cfi_only : mode == UNWIND_MODE_CFI;
    if (unwinder->sites.count > MAX_SITES || unwinder->pool.by_hash.count > MAX_RULES ||
        is_cfi_only != unwinder->is_cfi_only) {
        unwinder->is_cfi_only = is_cfi_only;
        unwind_sites_remove(&unwinder->sites, 0, UINT64_MAX);
        unwind_pool_clear(&unwinder->pool);
    }
}

// Code that can no longer be read belongs to a process that has ended, and is taken to be the same.
static void check_generated(struct unwinder *unwinder, struct unwind_site *site)
{
    uint64_t hash;
    struct unwind_evidence *evidence = site->evidence;
    if (!evidence ||
        (unwind_spans_hash(&evidence->spans, &unwinder->target, &hash) && hash != evidence->hash)) {
        free(evidence);
        *site = (struct unwind_site){.key = site->key, .flags = UNWIND_SITE_GENERATED};
    }
    site->epoch = unwinder->epoch;
}

struct unwind_site *unwind_site_at(struct unwinder *unwinder, uint64_t pc, bool is_return_address)
{
    if ((int64_t)pc <= 0)
        return NULL;
    uint64_t key = unwind_site_key(pc, is_return_address);
    struct unwind_site *site = unwind_sites_probe(&unwinder->sites, key);
    if (site->key) {
        if (site->flags & UNWIND_SITE_GENERATED && site->epoch != unwinder->epoch)
            check_generated(unwinder, site);
        return site;
    }

    struct unwind_code code = {0};
    if (!unwinder->target.find_code(unwinder->target.context, pc - is_return_address, &code))
        return NULL;
    site = unwind_sites_add(&unwinder->sites, key);
    if (site && code.is_generated) {
        site->flags = UNWIND_SITE_GENERATED;
        site->epoch = unwinder->epoch;
    }
    return site;
}

struct unwind_code unwind_code_at(const struct unwinder *unwinder, uint64_t address)
{
    struct unwind_code code = {0};
    if (!unwinder->target.find_code(unwinder->target.context, address, &code))
        return (struct unwind_code){0};
    return code;
}

struct unwind_extent unwind_function_at(const struct unwinder *unwinder, uint64_t address)
{
    struct unwind_code code = unwind_code_at(unwinder, address);
    uint64_t start = code.function_start, end = code.function_end;
    if (code.tables)
        unwind_tables_find_function(code.tables, address - code.bias, &start, &end);
    return end ? (struct unwind_extent){start + code.bias, end + code.bias}
               : (struct unwind_extent){0};
}

struct unwind_reading unwind_read_unaided(const struct unwinder *unwinder, uint64_t pc,
                                          bool is_return_address)
{
    struct unwind_code_reader reader = {.arch = unwinder->arch, .target = &unwinder->target};
    struct unwind_reading reading = {0};
    unwind_read_code(&reader, pc, is_return_address, &reading);
    return reading;
}

enum unwind_call unwind_call_before(const struct unwinder *unwinder, uint64_t pc, uint64_t *callee)
{
    // The call can be among the first bytes of its mapping.
    uint8_t code[UNWIND_CALL_SIZE] = {0};
    for (size_t size = sizeof code; size > 0; size--) {
        uint8_t *place = code + sizeof code - size;
        if (unwind_copy_code(unwinder, pc - size, place, size) == size) {
            int64_t displacement = 0;
            enum unwind_call call = unwinder->arch->call_before(code, &displacement);
            *callee = pc + displacement;
            return call;
        }
    }
    return UNWIND_CALL_NONE;
}

static bool starts_signal_return(const struct unwinder *unwinder, uint64_t pc)
{
    uint8_t code[16];
    size_t size = unwind_copy_code(unwinder, pc, code, sizeof code);
    return unwinder->arch->returns_from_signal(code, size);
}

bool unwind_returns_from_signal(const struct unwinder *unwinder, uint64_t pc)
{
    const uint8_t *steps = unwinder->arch->signal_return_steps;
    for (size_t i = 0; i < sizeof unwinder->arch->signal_return_steps && steps[i]; i++)
        if (starts_signal_return(unwinder, pc - steps[i]))
            return true;
    return starts_signal_return(unwinder, pc);
}
