// Finding out about a site: its rule, and whether it can be a return address.
#include <stdlib.h>

#include "unwinder.h"

// ---- Keeping a rule ----

// Most rules only add to one register and read two words, which fits in the fields of the site.
static void make_quick(struct unwind_site *site, const struct unwind_arch *arch)
{
    const struct unwind_rule *rule = site->rule;
    struct unwind_location sp = unwind_rule_resolve(rule, rule->registers[arch->sp]),
                           fp = unwind_rule_resolve(rule, rule->registers[arch->fp]),
                           pc = unwind_rule_resolve(rule, rule->return_address);
    int64_t return_depth = (int64_t)sp.offset - pc.offset;
    if (rule->is_signal_frame || rule->is_sp_lower_bound || sp.kind != UNWIND_VALUE ||
        (sp.base != arch->sp && sp.base != arch->fp) || pc.kind != UNWIND_SAVED ||
        pc.base != sp.base || return_depth < 8 || return_depth > UINT16_MAX)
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

static void set_rule(const struct unwinder *unwinder, struct unwind_site *site,
                     const struct unwind_rule *rule, enum unwind_method method,
                     enum unwind_confidence confidence)
{
    if (!rule)
        return;
    site->rule = rule;
    site->method = method;
    site->flags &= ~(UNWIND_SITE_CERTAIN | UNWIND_SITE_QUICK | UNWIND_SITE_FROM_FP |
                     UNWIND_SITE_NEEDS_REGISTERS);
    if (confidence == UNWIND_CERTAIN)
        site->flags |= UNWIND_SITE_CERTAIN;
    if (unwind_rule_needs_all_registers(rule, unwinder->arch))
        site->flags |= UNWIND_SITE_NEEDS_REGISTERS;
    make_quick(site, unwinder->arch);

    site->caller_flags = 0;
    if (method != UNWIND_BY_CFI && !rule->is_signal_frame)
        site->caller_flags |= UNWIND_SITE_RETURNED_TO;
    // A wrong guess finds the return address of some other call: one left over among the locals, or
    // the caller's own. That call went to another function, most likely a compiled one.
    if (confidence == UNWIND_GUESSED)
        site->caller_flags |= UNWIND_SITE_OPEN_CALL;
}

void unwind_use_frame_pointer(const struct unwinder *unwinder, struct unwind_site *site)
{
    set_rule(unwinder, site, unwinder->arch->frame_pointer_rule, UNWIND_BY_FRAME_POINTER,
             UNWIND_GUESSED);
}

// Keeps a hash of the generated code in `spans`, so that the rule is dropped if it changes.
static void watch(struct unwinder *unwinder, struct unwind_site *site,
                  const struct unwind_spans *spans)
{
    if (!(site->flags & UNWIND_SITE_GENERATED) ||
        !(site->evidence = malloc(sizeof *site->evidence)))
        return;
    site->evidence->spans = *spans;
    unwind_spans_hash(spans, &unwinder->target, &site->evidence->hash);
}

// ---- Finding a rule ----

static const struct unwind_rule *rule_from_frame_size(struct unwinder *unwinder,
                                                      const struct unwind_code *code)
{
    const struct unwind_arch *arch = unwinder->arch;
    struct unwind_rule rule = {.cfa = {UNWIND_VALUE, arch->sp, (int32_t)code->frame_size},
                               .return_address = {UNWIND_SAVED, UNWIND_CFA, -8}};
    rule.registers[arch->sp] = (struct unwind_location){UNWIND_VALUE, UNWIND_CFA, 0};
    rule.registers[arch->fp] =
        code->saved_fp_depth
            ? (struct unwind_location){UNWIND_SAVED, UNWIND_CFA, -(int32_t)code->saved_fp_depth}
            : (struct unwind_location){UNWIND_VALUE, arch->fp, 0};
    return unwind_pool_keep(&unwinder->pool, &rule);
}

static const struct unwind_rule *host_rule(struct unwinder *unwinder,
                                           const struct unwind_code *code)
{
    struct unwind_code host = unwind_code_at(unwinder, code->host_pc);
    const struct unwind_rule *found =
        host.tables ? unwind_tables_find_rule(host.tables, code->host_pc - host.bias) : NULL;
    if (!found || !code->frame_size || found->cfa.base != unwinder->arch->sp)
        return found;
    struct unwind_rule rule = {0};
    memcpy(&rule, found, unwind_rule_size(found));
    rule.cfa.offset += (int32_t)code->frame_size;
    return unwind_pool_keep(&unwinder->pool, &rule);
}

static const struct unwind_rule *find_cfi_rule(struct unwinder *unwinder,
                                               const struct unwind_code *code, uint64_t address)
{
    if (code->tables)
        return unwind_tables_find_rule(code->tables, address - code->bias);
    if (code->host_pc && !code->may_be_called)
        return host_rule(unwinder, code);
    if (code->frame_size)
        return rule_from_frame_size(unwinder, code);
    if (!code->eh_frame_size)
        return NULL;

    struct unwind_cfi cfi;
    struct unwind_rule rule;
    unwind_cfi_open_bytes(&cfi, code->eh_frame, code->eh_frame_size, code->eh_frame_address,
                          unwinder->arch);
    bool is_found = unwind_cfi_find_rule(&cfi, unwinder->arch, address, &rule);
    unwind_cfi_close(&cfi);
    return is_found ? unwind_pool_keep(&unwinder->pool, &rule) : NULL;
}

// Samples land all over a long loop, and each reading need only go as far as the next of them.
static const struct unwind_rule *earlier_rule(void *context, uint64_t pc,
                                              struct unwind_spans *spans)
{
    struct unwinder *unwinder = context;
    const struct unwind_site *site =
        unwind_sites_probe(&unwinder->sites, unwind_site_key(pc, false));
    if (!site->rule || site->method != UNWIND_BY_CODE || !(site->flags & UNWIND_SITE_CERTAIN) ||
        !unwind_site_at(unwinder, pc, false)->rule)
        return NULL;
    for (size_t i = 0; site->evidence && i < UNWIND_MAX_SPANS; i++) {
        struct unwind_span span = site->evidence->spans.all[i];
        if (span.size)
            unwind_spans_add(spans, span.start, span.size);
    }
    return site->rule;
}

static const struct unwind_rule *cfi_rule(void *context, uint64_t pc)
{
    struct unwind_code code = unwind_code_at(context, pc);
    if (!code.tables || unwind_tables_is_go(code.tables, pc - code.bias))
        return NULL;
    return unwind_tables_find_rule(code.tables, pc - code.bias);
}

static void learn_from_code(struct unwinder *unwinder, struct unwind_site *site,
                            const struct unwind_code *code, struct unwind_spans *spans)
{
    struct unwind_code_reader reader = {
        .arch = unwinder->arch,
        .target = &unwinder->target,
        .function_start = code->function_start,
        .function_end = code->function_end,
        .linked_from = code->linked_from,
        .is_generated = code->is_generated,
        .earlier_rule = earlier_rule,
        .cfi_rule = cfi_rule,
        .context = unwinder,
    };
    const struct unwind_extent *symbol =
        code->tables
            ? unwind_tables_find_symbol(code->tables, unwind_site_address(site) - code->bias)
            : NULL;
    if (symbol) {
        reader.function_start = symbol->start + code->bias;
        reader.function_end = symbol->end + code->bias;
    }

    struct unwind_reading reading;
    reading.spans = *spans;
    unwind_read_code(&reader, unwind_site_pc(site), unwind_site_is_return_address(site), &reading);
    *spans = reading.spans;
    if (reading.is_interpreter)
        site->flags |= UNWIND_SITE_INTERPRETER;

    // Start code does not return, so a return found after it belongs to other code.
    bool may_be_start = reading.confidence != UNWIND_CERTAIN && unwind_is_start(unwinder, site);
    if (may_be_start && !(reading.confidence == UNWIND_LIKELY && symbol))
        return;
    if (reading.confidence == UNWIND_DECLINED)
        unwind_use_frame_pointer(unwinder, site);
    else
        set_rule(unwinder, site, unwind_pool_keep(&unwinder->pool, &reading.rule), UNWIND_BY_CODE,
                 reading.confidence);
}

// Go's call-frame information knows nothing of the frame pointer, nor of changes of stack. But
// every Go function that makes a call has a frame pointer, which stays valid across them.
static void learn_go_rule(struct unwinder *unwinder, struct unwind_site *site,
                          const struct unwind_code *code, struct unwind_spans *spans)
{
    const struct unwind_arch *arch = unwinder->arch;
    if (unwind_is_start(unwinder, site))
        return;
    if (unwinder->is_cfi_only)
        set_rule(unwinder, site, find_cfi_rule(unwinder, code, unwind_site_address(site)),
                 UNWIND_BY_CFI, UNWIND_CERTAIN);
    else if (unwind_returns_from_signal(unwinder, unwind_site_pc(site)))
        set_rule(unwinder, site, arch->signal_rule, UNWIND_BY_CODE, UNWIND_CERTAIN);
    else if (!unwind_site_is_return_address(site))
        learn_from_code(unwinder, site, code, spans);

    // What is left for the code reader is a prologue, an epilogue or a function with no frame.
    bool is_read = site->rule && site->method == UNWIND_BY_CODE &&
                   (site->flags & UNWIND_SITE_QUICK || site->rule->is_signal_frame ||
                    site->rule->return_address.kind == UNWIND_VALUE);
    if (!unwinder->is_cfi_only && !is_read)
        set_rule(unwinder, site, arch->frame_pointer_rule, UNWIND_BY_FRAME_POINTER, UNWIND_LIKELY);
}

void unwind_learn_rule(struct unwinder *unwinder, struct unwind_site *site)
{
    if (site->flags & UNWIND_SITE_RULE_KNOWN)
        return;
    site->flags |= UNWIND_SITE_RULE_KNOWN;

    enum {
        NEAR = 32
    };
    uint64_t address = unwind_site_address(site);
    struct unwind_spans spans = {{{address, NEAR}}};
    struct unwind_code code = unwind_code_at(unwinder, address);
    if (code.tables && !unwinder->arch->go_omits_records &&
        unwind_tables_is_go(code.tables, address - code.bias)) {
        learn_go_rule(unwinder, site, &code, &spans);
        return;
    }
    if (unwind_site_is_return_address(site) && code.linked_from && address >= code.linked_from) {
        set_rule(unwinder, site, unwinder->arch->frame_pointer_rule, UNWIND_BY_CFI, UNWIND_CERTAIN);
        site->flags &= ~UNWIND_SITE_GENERATED; // since it holds for later code too
        return;
    }
    // The rule for the byte before it would be another function's.
    if (unwind_note_planted(unwinder, site))
        return;

    const struct unwind_rule *rule = find_cfi_rule(unwinder, &code, address);
    if (!unwind_is_cfi_blank(unwinder, &code, address, rule))
        set_rule(unwinder, site, rule, UNWIND_BY_CFI, UNWIND_CERTAIN);
    // The layout of a signal frame is the kernel's. Where the vDSO has tables for it at all, they
    // can skip the function that was interrupted.
    if ((!site->rule || site->rule->is_signal_frame) &&
        unwind_returns_from_signal(unwinder, unwind_site_pc(site)))
        set_rule(unwinder, site, unwinder->arch->signal_rule,
                 site->rule ? UNWIND_BY_CFI : UNWIND_BY_CODE, UNWIND_CERTAIN);
    else if (!site->rule && !unwinder->is_cfi_only)
        learn_from_code(unwinder, site, &code, &spans);
    if (code.may_be_called && (!site->rule || site->caller_flags & UNWIND_SITE_OPEN_CALL))
        set_rule(unwinder, site, host_rule(unwinder, &code), UNWIND_BY_CODE, UNWIND_LIKELY);
    if (!code.is_provisional)
        watch(unwinder, site, &spans);
}

// Assembly functions often have tables that leave out their pushes. Those seldom make calls, so
// only an interrupted frame is reread. A failure at a return address more likely means corruption.
bool unwind_reread(struct unwinder *unwinder, struct unwind_site *site)
{
    if (unwinder->is_cfi_only || site->method != UNWIND_BY_CFI || site->rule->is_signal_frame ||
        unwind_site_is_return_address(site) ||
        site->flags & (UNWIND_SITE_REREAD | UNWIND_SITE_GENERATED))
        return false;
    site->flags |= UNWIND_SITE_REREAD;

    struct unwind_reading reading = unwind_read_unaided(unwinder, unwind_site_pc(site), false);
    if (reading.confidence == UNWIND_CERTAIN)
        set_rule(unwinder, site, unwind_pool_keep(&unwinder->pool, &reading.rule), UNWIND_BY_CODE,
                 UNWIND_CERTAIN);
    return site->method == UNWIND_BY_CODE;
}

uint64_t unwind_find_frame_pointer(struct unwinder *unwinder, struct unwind_site *site, uint64_t sp)
{
    if (!site->frame_size) {
        struct unwind_extent function = unwind_function_at(unwinder, unwind_site_address(site));
        struct unwind_code_reader reader = {.arch = unwinder->arch,
                                            .target = &unwinder->target,
                                            .function_start = function.start,
                                            .function_end = function.end};
        uint64_t size;
        bool is_found =
            function.end && unwind_read_frame_size(&reader, unwind_site_pc(site), &size);
        site->frame_size = is_found ? size + 2 : 1;
    }
    return site->frame_size > 1 ? sp + site->frame_size - 2 : 0;
}

// ---- Checking a return address ----

// A stub in a procedure linkage table has call-frame information too, but starts no entry of it.
static bool starts_function_with_cfi(struct unwinder *unwinder, uint64_t pc)
{
    struct unwind_code code = unwind_code_at(unwinder, pc);
    uint64_t address = pc - code.bias, start, end;
    return code.tables && unwind_tables_find_rule(code.tables, address) &&
           unwind_tables_find_function(code.tables, address, &start, &end) && start == address;
}

// Node 26 fills deoptimized code with x86's int3, which may be between a sample and its walk.
static bool is_erased(struct unwinder *unwinder, const struct unwind_site *site)
{
    uint16_t before = 0;
    if (site->flags & UNWIND_SITE_GENERATED)
        unwind_copy_code(unwinder, unwind_site_pc(site) - sizeof before, &before, sizeof before);
    return before == 0xcccc;
}

// Some return addresses are put on the stack by the kernel, a runtime or an interpreter.
static bool is_pushed_to_return_to(struct unwinder *unwinder, struct unwind_site *site)
{
    if (site->flags & UNWIND_SITE_GENERATED) {
        if (unwind_code_at(unwinder, unwind_site_pc(site)).is_returned_to)
            return true;
        unwind_learn_rule(unwinder, site);
    }
    return site->flags & UNWIND_SITE_INTERPRETER ||
           unwind_returns_from_signal(unwinder, unwind_site_pc(site)) ||
           unwind_is_start(unwinder, site);
}

void unwind_learn_call(struct unwinder *unwinder, struct unwind_site *site, uint16_t flags)
{
    if (site->flags & UNWIND_SITE_CALL_KNOWN || !(flags & ~site->flags))
        return;
    uint64_t callee;
    enum unwind_call call = unwind_call_before(unwinder, unwind_site_pc(site), &callee);
    if (call != UNWIND_CALL_NONE || is_erased(unwinder, site) ||
        is_pushed_to_return_to(unwinder, site)) {
        site->flags |= UNWIND_SITE_RETURNED_TO;
        // This costs an index of the callee's binary, so it waits until it is asked for.
        if (!(flags & UNWIND_SITE_OPEN_CALL))
            return;
        if (call != UNWIND_CALL_DIRECT || !starts_function_with_cfi(unwinder, callee))
            site->flags |= UNWIND_SITE_OPEN_CALL;
    }
    site->flags |= UNWIND_SITE_CALL_KNOWN;
}
