// Finding out about a site: its rule, and whether it can be a return address.
#include <stdlib.h>

#include "evidence.h"
#include "tables.h"
#include "unwinder.h"

static struct unwind_code code_at(struct unwinder *unwinder, uint64_t address)
{
    struct unwind_code code = {0};
    if (!unwinder->target.find_code(unwinder->target.context, address, &code))
        return (struct unwind_code){0};
    return code;
}

// Has the site learnt anew when the code around it, or in `spans`, is rewritten.
static void watch(struct unwinder *unwinder, struct unwind_site *site, struct unwind_spans spans)
{
    enum {
        AFTER = 32
    };
    if (!(site->flags & UNWIND_SITE_GENERATED))
        return;
    size_t before = unwind_site_is_return_address(site) ? UNWIND_CALL_SIZE / 4 : 0;
    unwind_spans_add(&spans, unwind_site_pc(site) - before, before + AFTER);
    if (!site->evidence)
        site->evidence = malloc(sizeof *site->evidence);
    if (site->evidence) {
        site->evidence->spans = spans;
        unwind_spans_hash(&spans, &unwinder->target, &site->evidence->hash);
    }
}

// Most rules only add to one register and read two words, which the site can say by itself.
static void make_quick(struct unwind_site *site, const struct unwind_arch *arch)
{
    const struct unwind_rule *rule = site->rule;
    struct unwind_location sp = unwind_rule_resolve(rule, rule->registers[arch->sp]),
                           fp = unwind_rule_resolve(rule, rule->registers[arch->fp]),
                           pc = unwind_rule_resolve(rule, rule->return_address);
    int64_t return_depth = (int64_t)sp.offset - pc.offset;
    if (rule->is_signal_frame || sp.kind != UNWIND_VALUE ||
        (sp.base != arch->sp && sp.base != arch->fp) || pc.kind != UNWIND_SAVED ||
        pc.base != sp.base || return_depth < 8 || return_depth > UINT8_MAX)
        return;

    int64_t fp_offset = (int64_t)fp.offset - sp.offset;
    bool is_saved = fp.kind == UNWIND_SAVED && fp.base == sp.base;
    bool is_popped = is_saved && fp.base == arch->sp && fp.offset < 0;
    if (is_popped || (fp.kind == UNWIND_VALUE && fp.base == arch->fp && fp.offset == 0))
        fp_offset = 0;
    else if (!is_saved || fp_offset > -8 || fp_offset < INT16_MIN)
        return;

    site->sp_offset = sp.offset;
    site->fp_offset = fp_offset;
    site->return_depth = return_depth;
    site->flags |= UNWIND_SITE_QUICK | (sp.base == arch->fp ? UNWIND_SITE_FROM_FP : 0);
}

static void set_rule(struct unwinder *unwinder, struct unwind_site *site,
                     const struct unwind_rule *rule, enum unwind_method method)
{
    if (!rule)
        return;
    site->rule = rule;
    site->method = method;
    if (method != UNWIND_BY_CFI && !rule->is_signal_frame)
        site->caller_flags = UNWIND_SITE_RETURNED_TO;
    if (method == UNWIND_BY_FRAME_POINTER)
        site->caller_flags |= UNWIND_SITE_OPEN_CALL;
    if (unwind_rule_needs_all_registers(rule, unwinder->arch))
        site->flags |= UNWIND_SITE_NEEDS_REGISTERS;
    make_quick(site, unwinder->arch);
}

static const struct unwind_rule *find_cfi_rule(struct unwinder *unwinder, uint64_t address)
{
    struct unwind_code code = code_at(unwinder, address);
    if (code.tables)
        return unwind_tables_find_rule(code.tables, address - code.bias);
    if (!code.eh_frame_size)
        return NULL;

    struct unwind_cfi cfi;
    struct unwind_rule rule;
    unwind_cfi_open_bytes(&cfi, code.eh_frame, code.eh_frame_size, code.eh_frame_address,
                          unwinder->arch);
    bool is_found = unwind_cfi_find_rule(&cfi, unwinder->arch, address, &rule);
    unwind_cfi_close(&cfi);
    return is_found ? unwind_pool_keep(&unwinder->pool, &rule) : NULL;
}

static bool returns_from_signal(struct unwinder *unwinder, uint64_t pc)
{
    uint8_t code[16];
    size_t size = unwinder->target.read_code(unwinder->target.context, pc, code, sizeof code);
    return unwinder->arch->returns_from_signal(code, size);
}

static void learn_from_code(struct unwinder *unwinder, struct unwind_site *site)
{
    if (returns_from_signal(unwinder, unwind_site_pc(site)))
        set_rule(unwinder, site, unwinder->arch->signal_rule, UNWIND_BY_CODE);
    else if (!unwind_is_start(unwinder, site))
        set_rule(unwinder, site, unwinder->arch->frame_pointer_rule, UNWIND_BY_FRAME_POINTER);
    watch(unwinder, site, (struct unwind_spans){0});
}

void unwind_learn_rule(struct unwinder *unwinder, struct unwind_site *site, enum unwind_mode mode)
{
    if (!(site->flags & UNWIND_SITE_CFI_KNOWN)) {
        site->flags |= UNWIND_SITE_CFI_KNOWN;
        set_rule(unwinder, site, find_cfi_rule(unwinder, unwind_site_address(site)), UNWIND_BY_CFI);
        if (site->rule)
            watch(unwinder, site, (struct unwind_spans){0});
    }
    if (!site->rule && mode == UNWIND_MODE_AUTO && !(site->flags & UNWIND_SITE_CODE_KNOWN)) {
        site->flags |= UNWIND_SITE_CODE_KNOWN;
        learn_from_code(unwinder, site);
    }
}

// The call that ends at `pc`, and where a direct one goes.
static enum unwind_call call_before(struct unwinder *unwinder, uint64_t pc, uint64_t *callee)
{
    // The call can be among the first bytes of its mapping.
    uint8_t code[UNWIND_CALL_SIZE] = {0};
    for (size_t size = sizeof code; size > 0; size--) {
        uint8_t *place = code + sizeof code - size;
        if (unwinder->target.read_code(unwinder->target.context, pc - size, place, size) == size) {
            int64_t displacement = 0;
            enum unwind_call call = unwinder->arch->call_before(code, &displacement);
            *callee = pc + displacement;
            return call;
        }
    }
    return UNWIND_CALL_NONE;
}

static bool starts_function_with_cfi(struct unwinder *unwinder, uint64_t address)
{
    struct unwind_code code = code_at(unwinder, address);
    uint64_t start, end;
    return code.tables && unwind_tables_find_rule(code.tables, address - code.bias) &&
           unwind_tables_find_function(code.tables, address - code.bias, &start, &end) &&
           start == address - code.bias;
}

void unwind_learn_call(struct unwinder *unwinder, struct unwind_site *site)
{
    if (site->flags & UNWIND_SITE_CALL_KNOWN)
        return;
    site->flags |= UNWIND_SITE_CALL_KNOWN;

    uint64_t pc = unwind_site_pc(site), callee;
    enum unwind_call call = call_before(unwinder, pc, &callee);
    if (call == UNWIND_CALL_NONE && !returns_from_signal(unwinder, pc) &&
        !unwind_is_start(unwinder, site))
        return;
    site->flags |= UNWIND_SITE_RETURNED_TO;
    if (call != UNWIND_CALL_DIRECT || !starts_function_with_cfi(unwinder, callee))
        site->flags |= UNWIND_SITE_OPEN_CALL;
}

static bool function_ends_thread(struct unwinder *unwinder, uint64_t start, uint64_t end)
{
    uint8_t code[4096];
    if (end - start > sizeof code)
        return false;
    size_t size = unwinder->target.read_code(unwinder->target.context, start, code, end - start);
    return unwinder->arch->ends_thread(code, size);
}

// A C library calls `main` or a thread's routine through a pointer, and never returns. It hands the
// result to `exit` or `pthread_exit`, or ends the thread by itself. No symbol is needed to see
// that.
static bool is_start(struct unwinder *unwinder, const struct unwind_site *site)
{
    uint64_t pc = unwind_site_pc(site), callee, start, end;
    struct unwind_code code = code_at(unwinder, unwind_site_address(site));
    if (!code.tables)
        return false;
    uint64_t address = unwind_site_address(site) - code.bias;
    const struct unwind_rule *rule = unwind_tables_find_rule(code.tables, address);
    if ((rule && rule->return_address.kind == UNWIND_LOST) ||
        unwind_tables_is_entry(code.tables, address))
        return true;
    if (!unwind_site_is_return_address(site) ||
        call_before(unwinder, pc, &callee) != UNWIND_CALL_INDIRECT ||
        (rule && !unwind_tables_never_returns(code.tables, address)))
        return false;

    uint8_t after[16];
    size_t size = unwinder->target.read_code(unwinder->target.context, pc, after, sizeof after);
    return unwinder->arch->passes_result_on(after, size) ||
           (unwind_tables_find_function(code.tables, address, &start, &end) &&
            function_ends_thread(unwinder, start + code.bias, end + code.bias));
}

bool unwind_is_start(struct unwinder *unwinder, struct unwind_site *site)
{
    if (!(site->flags & UNWIND_SITE_START_KNOWN))
        site->flags |= UNWIND_SITE_START_KNOWN | (is_start(unwinder, site) ? UNWIND_SITE_START : 0);
    return site->flags & UNWIND_SITE_START;
}
