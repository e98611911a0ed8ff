// Recognising the code that a stack starts from, with or without symbols and unwind tables.
#include "coroutine.h"

static bool ends_go_stack(struct unwinder *unwinder, uint64_t pc)
{
    uint8_t code[UNWIND_GO_BEFORE + UNWIND_GO_AFTER];
    return unwinder->arch->ends_go_stack &&
           unwind_copy_code(unwinder, pc - UNWIND_GO_BEFORE, code, sizeof code) == sizeof code &&
           unwinder->arch->ends_go_stack(code);
}

static bool function_ends_thread(struct unwinder *unwinder, uint64_t start, uint64_t end)
{
    uint8_t code[4096];
    if (end - start > sizeof code)
        return false;
    size_t size = unwind_copy_code(unwinder, start, code, end - start);
    return unwinder->arch->ends_thread(code, size);
}

// Whether the code reader finds a return. The answer is reliable only with a link register: a call
// that never returns overwrites it, so a path that runs on into the next function finds none.
static bool is_seen_to_return(struct unwinder *unwinder, uint64_t pc)
{
    return unwind_arch_has_link(unwinder->arch) &&
           unwind_read_unaided(unwinder, pc, true).confidence != UNWIND_DECLINED;
}

// A C library calls `main` or a thread's routine through a pointer, and never returns. It hands the
// result to `exit` or `pthread_exit`, or ends the thread by itself. No symbol is needed to see
// that.
static bool is_c_library_start(struct unwinder *unwinder, const struct unwind_code *code,
                               uint64_t pc, bool has_cfi)
{
    const struct unwind_arch *arch = unwinder->arch;
    uint8_t after[16];
    size_t size = unwind_copy_code(unwinder, pc, after, sizeof after);
    if (arch->ends_context && arch->ends_context(after, size))
        return true;

    uint64_t address = pc - 1 - code->bias, callee, start, end;
    if (unwind_call_before(unwinder, pc, &callee) != UNWIND_CALL_INDIRECT ||
        (has_cfi ? !unwind_tables_never_returns(code->tables, address)
                 : is_seen_to_return(unwinder, pc)))
        return false;
    return arch->passes_result_on(after, size) || arch->ends_thread(after, size) ||
           (has_cfi && unwind_tables_find_function(code->tables, address, &start, &end) &&
            function_ends_thread(unwinder, start + code->bias, end + code->bias));
}

static bool is_start(struct unwinder *unwinder, const struct unwind_site *site)
{
    struct unwind_code code = unwind_code_at(unwinder, unwind_site_address(site));
    if (!code.tables)
        return false;
    uint64_t pc = unwind_site_pc(site), address = unwind_site_address(site) - code.bias;
    bool has_called = unwind_site_is_return_address(site);
    if (unwind_tables_is_go(code.tables, address))
        return has_called && ends_go_stack(unwinder, pc);

    const struct unwind_rule *rule = unwind_tables_find_rule(code.tables, address);
    return (rule && rule->return_address.kind == UNWIND_LOST) ||
           unwind_tables_is_entry(code.tables, address) ||
           (has_called &&
            (is_c_library_start(unwinder, &code, pc, rule) || unwind_is_trampoline(unwinder, pc)));
}

bool unwind_note_planted(struct unwinder *unwinder, struct unwind_site *site)
{
    if (unwind_site_is_return_address(site) &&
        (site->flags & UNWIND_SITE_GENERATED
             ? unwind_code_at(unwinder, unwind_site_address(site)).is_before_planted
             : unwind_is_planted(unwinder, unwind_site_pc(site))))
        site->flags |= UNWIND_SITE_PLANTED;
    return site->flags & UNWIND_SITE_PLANTED;
}

bool unwind_is_start(struct unwinder *unwinder, struct unwind_site *site)
{
    if (!(site->flags & UNWIND_SITE_START_KNOWN))
        site->flags |=
            UNWIND_SITE_START_KNOWN |
            (unwind_note_planted(unwinder, site) || is_start(unwinder, site) ? UNWIND_SITE_START
                                                                             : 0);
    return site->flags & UNWIND_SITE_START;
}

bool unwind_is_start_frame(struct unwinder *unwinder, const struct unwind_frame *frame)
{
    struct unwind_site *site = unwind_site_at(unwinder, frame->pc, frame->is_return_address);
    return site && unwind_is_start(unwinder, site);
}
