// Stripped Go, against the DWARF of the same binary.
#include <inttypes.h>

#include "base/text.h"
#include "named_binary.h"
#include "testing.h"

enum {
    STRIDE = 13,
};

static void describe(const struct symbol *symbol, struct buffer *out)
{
    for (size_t i = 0; i < symbol->count; i++) {
        const struct symbol_call *call = &symbol->calls[i];
        buffer_append_format(out, "%s %s:%u\n", call->name,
                             call->file ? text_base_name(call->file) : "??", call->line);
    }
}

static void expect_workload(struct named_binary *binary, uint64_t start)
{
    struct symbol symbol;
    assert_true(symbols_find(binary->symbols, start, &symbol));
    assert_int_equal(symbol.start, start);
    bool has_loop_body = false;
    for (uint64_t address = start, end = start + symbol.size; address < end; address++) {
        assert_true(symbols_find(binary->symbols, address, &symbol));
        CLEANUP(buffer_deinit) struct buffer calls = {0};
        describe(&symbol, &calls);
        has_loop_body |= !strcmp(buffer_text(&calls), "main.(*counter).add inlines.go:8\n"
                                                      "main.cold inlines.go:14\n");
    }
    assert_true(has_loop_body);
}

// The two tables spell a few names differently, such as those of generic functions.
static void expect_agreement(struct named_binary *stripped, uint64_t start, uint64_t end)
{
    AUTO_BINARY whole = named_binary_open("whole", NULL);
    size_t compared = 0, inlined = 0, differing = 0;
    for (uint64_t address = start; address < end; address += STRIDE) {
        struct symbol ours, theirs;
        if (!symbols_find(whole.symbols, address, &theirs) || !theirs.calls[0].file)
            continue;
        assert_true(symbols_find(stripped->symbols, address, &ours));
        CLEANUP(buffer_deinit) struct buffer our_calls = {0}, their_calls = {0};
        describe(&ours, &our_calls);
        describe(&theirs, &their_calls);
        compared++;
        inlined += ours.count > 1;
        if (strcmp(buffer_text(&our_calls), buffer_text(&their_calls)) != 0 && differing++ < 3)
            print_message("%#" PRIx64 "\n%s-- against --\n%s", address, our_calls.bytes,
                          their_calls.bytes);
    }
    print_message("%zu compared, %zu inlined, %zu differ\n", compared, inlined, differing);
    assert_true(inlined > compared / 10 && differing < compared / 50);
}

static void check_build(const char *go, const char *flags)
{
    print_message("%s %s\n", go, flags);
    run_shell("CGO_ENABLED=1 CC=gcc GOCACHE=$SCRATCH/go GOFLAGS= GOPROXY=off "
              "%s build %s -o whole" WORKLOAD("inlines.go") "&& strip -o stripped whole",
              go, flags);
    AUTO_BINARY stripped = named_binary_open("stripped", NULL);
    uint64_t cold = address_of_symbol("whole", "main.cold");
    expect_workload(&stripped, cold);
    expect_agreement(&stripped, address_of_symbol("whole", "runtime.text"), cold);
}

static void check_builds(const char *go)
{
    check_build(go, "");
    check_build(go, "-buildmode=pie");
    check_build(go, "-ldflags=-linkmode=external");
    check_build(go, "-buildmode=pie -ldflags=-linkmode=external");
    need_shell("command -v ld.lld >/dev/null");
    check_build(go, "-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'");
}

TEST(each_way_of_linking)
{
    need_shell("command -v go >/dev/null");
    for_each_version("go", check_builds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_of_linking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
