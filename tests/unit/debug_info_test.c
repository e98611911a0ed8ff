// Inlined calls, files and lines, in each of the forms that toolchains give DWARF.
#include <inttypes.h>

#include "base/text.h"
#include "named_binary.h"
#include "testing.h"

enum {
    ADDRESS_COUNT = 4000,
};

// Two units, so that the second has offsets that are not 0.
#define SOURCES WORKLOAD("templates.cpp") "-x c" WORKLOAD("plugin.c") "-DNAME=second "

// The calls at an address, each as "NAME FILE:LINE", innermost first. The last has no name, since
// eu-addr2line chooses another among aliases.
static void describe_ours(struct named_binary *binary, uint64_t address, struct buffer *out)
{
    struct symbol symbol;
    if (!symbols_find(binary->symbols, address, &symbol))
        return;
    for (size_t i = 0; i < symbol.count; i++) {
        const struct symbol_call *call = &symbol.calls[i];
        buffer_append_format(out, "%s %s:%u\n", i + 1 < symbol.count ? call->name : "",
                             call->file ? text_base_name(call->file) : "??", call->line);
    }
}

static bool read_line(FILE *stream, char *line)
{
    bool has_line = fgets(line, BUFSIZ, stream);
    line[has_line ? strcspn(line, "\n") : 0] = '\0';
    return has_line;
}

// Reads up to the next address, which it leaves in `name`.
static void describe_theirs(FILE *stream, char *name, struct buffer *out)
{
    char position[BUFSIZ];
    read_line(stream, name);
    while (read_line(stream, position)) {
        name[strcspn(name, " ")] = '\0';
        AUTO_FREE char *call = must_duplicate(name + (text_starts_with(name, "__GI_") ? 5 : 0));
        bool is_last = !read_line(stream, name) || text_starts_with(name, "0x");
        const char *file = text_base_name(position);
        size_t length = strcspn(file, ":");
        buffer_append_format(out, "%s %.*s:%lu\n", is_last ? "" : call, (int)length, file,
                             strtoul(file + length + 1, NULL, 10));
        if (is_last)
            return;
    }
}

// elfutils 0.192 can confuse two inlined calls of one function, so binutils settles a difference.
static bool binutils_agrees(const char *path, uint64_t address, struct buffer *ours)
{
    run_shell("DEBUGINFOD_URLS= addr2line -a -f -i -e %s %#" PRIx64 " >second", path, address);
    AUTO_FCLOSE FILE *stream = must_have(fopen("second", "r"));
    CLEANUP(buffer_deinit) struct buffer theirs = {0};
    char line[BUFSIZ];
    read_line(stream, line);
    describe_theirs(stream, line, &theirs);
    return !strcmp(buffer_text(ours), buffer_text(&theirs));
}

static void compare_with_elfutils(const char *path)
{
    need_shell("command -v eu-addr2line >/dev/null");
    AUTO_BINARY binary = named_binary_open(path, NULL);
    const struct binary_segment *code = binary.binary->segments.items;
    FILE *addresses = must_have(fopen("addresses", "w"));
    for (uint64_t i = 0; i < ADDRESS_COUNT; i++)
        fprintf(addresses, "%#" PRIx64 "\n", code->address + code->size * i / ADDRESS_COUNT);
    fclose(addresses);
    // Its status is 1 if the last address happens to have no line.
    run_shell("DEBUGINFOD_URLS= eu-addr2line -A -a -f -i -e %s <addresses >theirs || test $? = 1",
              path);

    AUTO_FCLOSE FILE *stream = must_have(fopen("theirs", "r"));
    char line[BUFSIZ];
    size_t compared = 0, inlined = 0, differing = 0;
    for (read_line(stream, line); *line;) {
        uint64_t address = strtoull(line, NULL, 16);
        CLEANUP(buffer_deinit) struct buffer ours = {0}, theirs = {0};
        describe_ours(&binary, address, &ours);
        describe_theirs(stream, line, &theirs);
        // Padding past the end of a symbol has a line, but no name.
        if (!ours.size && (theirs.bytes[0] == ' ' || theirs.bytes[0] == '?'))
            continue;
        compared++;
        inlined += theirs.bytes[0] != ' ';
        if (strcmp(buffer_text(&ours), buffer_text(&theirs)) != 0 &&
            (differing || !binutils_agrees(path, address, &ours)) && differing++ < 20)
            print_message("%#" PRIx64 "\n%s-- against --\n%s", address, ours.bytes, theirs.bytes);
    }
    print_message("%zu addresses compared, %zu of them in inlined calls\n", compared, inlined);
    assert_int_equal(differing, 0);
    assert_true(compared > ADDRESS_COUNT * 3 / 4 && inlined > ADDRESS_COUNT / 20);
}

TEST(agrees_with_elfutils_on_the_c_library)
{
    need_shell(
        "ln -sf \"$(gcc -print-file-name=libc.so.6)\" libc && id=$(readelf -n libc | "
        "sed -n 's,.*Build ID: \\(..\\),\\1/,p') && test -e /usr/lib/debug/.build-id/$id.debug");
    compare_with_elfutils("libc");
}

static void expect_calls(const char *path)
{
    AUTO_BINARY binary = named_binary_open(path, NULL);
    bool has_turn = false, has_second = false;
    const struct binary_segment *code = binary.binary->segments.items;
    for (uint64_t address = code->address; address < code->address + code->size; address++) {
        struct symbol symbol;
        if (!symbols_find(binary.symbols, address, &symbol))
            continue;
        const struct symbol_call *calls = symbol.calls;
        if (symbol.count == 2 && !strcmp(calls[1].name, "second")) {
            has_second = true;
            assert_string_equal(calls[0].name, "thread_milliseconds");
            assert_true(text_ends_with(calls[1].file, "/workloads/plugin.c"));
            assert_int_equal(calls[1].line, 6);
        }
        if (symbol.count == 4 && !strcmp(calls[3].name, "shop::Widget<int>::run")) {
            has_turn = true;
            assert_string_equal(calls[0].name, "shop::(anonymous namespace)::Gear::turn");
            assert_true(text_starts_with(calls[1].name, "shop::Widget<int>::run::{lambda"));
            assert_true(text_ends_with(calls[1].name, "}::operator()"));
            assert_true(text_starts_with(calls[2].name, "shop::Widget<int>::each<"));
            assert_true(text_ends_with(calls[2].file, "/workloads/templates.cpp"));
            assert_int_equal(calls[1].line, calls[3].line);
            assert_int_equal(calls[2].line, 15);
        }
    }
    assert_true(has_turn);
    assert_true(has_second);
}

static void check_builds(const char *compiler, const char *const *flags, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        print_message("%s %s\n", compiler, flags[i]);
        run_shell("%s -O2 -g -fno-exceptions -o program" SOURCES "%s", compiler, flags[i]);
        expect_calls("program");
    }
}

TEST(forms_of_gcc)
{
    static const char *const flags[] = {
        "",
        "-gdwarf-2",
        "-gdwarf-4 -gz=zlib-gnu",
#if __GNUC__ >= 11 || defined __clang__
        "-gdwarf64 -gz",
#endif
        "-flto -rdynamic",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-fdebug-types-section",
        "-gsplit-dwarf -fdebug-types-section",
        "-gsplit-dwarf -fdebug-types-section -gdwarf-4",
        "-ffunction-sections -no-pie",
    };
    check_builds("gcc", flags, ARRAY_LENGTH(flags));
}

TEST(forms_of_clang)
{
    need_shell("command -v clang >/dev/null");
    static const char *const flags[] = {"-ffunction-sections", "-gdwarf-4",
                                        "-gsplit-dwarf -fdebug-types-section"};
    check_builds("clang", flags, ARRAY_LENGTH(flags));
}

TEST(sections_compressed_with_zstd)
{
    need_shell("objcopy --help | grep -q zstd");
    run_shell("gcc -O2 -g -o program" SOURCES "&& objcopy --compress-debug-sections=zstd program");
    expect_calls("program");
}

static void check_package(const char *compiler, const char *packer)
{
    run_shell("rm -f *.dwo *.dwp && %s -O2 -g -gsplit-dwarf -ffunction-sections -c" SOURCES
              "&& gcc -o program templates.o plugin.o",
              compiler);
    expect_calls("program");
    run_shell("%s -o program.dwp templates.dwo plugin.dwo && rm *.dwo", packer);
    expect_calls("program");
}

TEST(package_of_dwarf_4)
{
    need_shell("command -v dwp >/dev/null");
    check_package("gcc -gdwarf-4", "dwp");
}

TEST(package_of_dwarf_5)
{
    need_shell("command -v clang >/dev/null && command -v llvm-dwp >/dev/null");
    check_package("clang -fno-exceptions", "llvm-dwp");
}

TEST(a_split_file_of_another_build_is_ignored)
{
    run_shell("gcc -O2 -g -gsplit-dwarf -c" WORKLOAD(
        "inlines.c") "&& gcc -o stale inlines.o && "
                     "gcc -O2 -g -gsplit-dwarf -Dinner_inline=usurper -c" WORKLOAD("inlines.c"));
    AUTO_BINARY binary = named_binary_open("stale", NULL);
    assert_true(named_binary_has(&binary, "holder"));
    assert_false(named_binary_has(&binary, "holder;outer_inline;usurper"));
}

TEST(entries_shared_by_dwz)
{
    need_shell("command -v dwz >/dev/null");
    run_shell("mkdir -p a b && gcc -O2 -g -o a/program" SOURCES "&& cp a/program a/twin && "
              "dwz -m b/common -r a/program a/twin");
    expect_calls("a/program");

    run_shell("rm b/common");
    AUTO_BINARY binary = named_binary_open("a/program", NULL);
    assert_true(named_binary_has(&binary, "second"));
    assert_false(named_binary_has(&binary, "second;thread_milliseconds"));
}

TEST(functions_without_symbols_are_named_by_dwarf)
{
    run_shell("gcc -O2 -g -o bare" WORKLOAD("inlines.c") "&& objcopy -N holder bare");
    AUTO_BINARY binary = named_binary_open("bare", NULL);
    assert_true(named_binary_has(&binary, "holder;outer_inline;inner_inline"));
}

TEST(names_that_cannot_be_demangled_come_from_dwarf)
{
    run_shell("gcc -O2 -g -S -o known.s" WORKLOAD(
        "templates.cpp") "&& sed 's/_ZN4shop/_ZQ4shop/g' known.s >newer.s && gcc -o newer newer.s");
    AUTO_BINARY binary = named_binary_open("newer", NULL);
    assert_true(named_binary_has(&binary, "shop::Widget<int>::run;thread_milliseconds"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_elfutils_on_the_c_library),
        cmocka_unit_test(forms_of_gcc),
        cmocka_unit_test(names_that_cannot_be_demangled_come_from_dwarf),
        cmocka_unit_test(forms_of_clang),
        cmocka_unit_test(sections_compressed_with_zstd),
        cmocka_unit_test(package_of_dwarf_4),
        cmocka_unit_test(package_of_dwarf_5),
        cmocka_unit_test(a_split_file_of_another_build_is_ignored),
        cmocka_unit_test(entries_shared_by_dwz),
        cmocka_unit_test(functions_without_symbols_are_named_by_dwarf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
