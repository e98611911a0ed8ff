// Symbol tables, stubs and the search for debug files.
#include <fcntl.h>

#include "elf/arch.h"
#include "named_binary.h"
#include "testing.h"

#define INLINED_CHAIN "holder;outer_inline;inner_inline"

static void build_library(const char *flags)
{
    run_shell("echo 'OLD {};' >versions && gcc -O2 -fPIC -shared -Wl,--version-script=versions "
              "-o odd.so %s" WORKLOAD("odd_symbols.c"),
              flags);
}

// Leaves `full`, `bin/program` stripped, and its debug file `program.debug`.
static void build_stripped(const char *flags)
{
    run_shell("rm -rf bin debug && mkdir bin debug && gcc -O2 -g -o full %s" WORKLOAD(
                  "inlines.c") "&& objcopy --only-keep-debug full program.debug && strip -o "
                               "bin/program full",
              flags);
}

static bool has_chain(const char *path, const char *directory, const char *chain)
{
    struct debug_search search = {.directories = {&directory, directory != NULL, 0}};
    AUTO_BINARY binary = named_binary_open(path, &search);
    return named_binary_has(&binary, chain);
}

TEST(symbols_claim_only_their_own_code)
{
    build_library("");
    uint64_t start = address_of_symbol("odd.so", "sized");
    AUTO_BINARY binary = named_binary_open("odd.so", NULL);
    static const struct {
        uint64_t offset;
        const char *name;
    } cases[] = {{0, "sized"},    {8, "sized"},    {15, "sized"},  {16, ""},       {31, ""},
                 {32, "unsized"}, {63, "unsized"}, {64, "around"}, {72, "within"}, {80, "around"},
                 {88, "piece"},   {103, "bare"},   {104, ""}};
    array_for_each (row, cases)
        assert_string_equal(named_binary_chain(&binary, start + row->offset), row->name);

    run_shell("strip -o stripped.so odd.so");
    AUTO_BINARY stripped = named_binary_open("stripped.so", NULL);
    assert_string_equal(named_binary_chain(&stripped, start + 15), "sized");
    assert_string_equal(named_binary_chain(&stripped, start + 32), "unsized");
    assert_string_equal(named_binary_chain(&stripped, start + 64), "");
}

TEST(the_plainest_alias_wins)
{
    build_library("");
    run_shell("strip -o stripped.so odd.so");
    uint64_t address = address_of_symbol("odd.so", "put64");
    AUTO_BINARY binary = named_binary_open("odd.so", NULL);
    AUTO_BINARY stripped = named_binary_open("stripped.so", NULL);
    assert_string_equal(named_binary_chain(&binary, address), "put");
    assert_string_equal(named_binary_chain(&stripped, address), "put");
    assert_string_equal(named_binary_chain(&binary, address_of_symbol("odd.so", "indirect")),
                        "choose");
}

static void check_stubs(const char *linker)
{
    AUTO_FREE char *check = must_format("command -v ld.%s >/dev/null", linker);
    need_shell(check);
    need_machine("test $(uname -m) = x86_64");
    static const char *const layouts[] = {"", "-Wl,-z,now", "-fcf-protection -nostartfiles"};
    static const char *const callees[] = {"rand@plt", "indirect@plt", "getenv@plt"};
    array_for_each (layout, layouts) {
        AUTO_FREE char *flags = must_format("-fuse-ld=%s %s", linker, *layout);
        build_library(flags);
        AUTO_BINARY binary = named_binary_open("odd.so", NULL);
        for (size_t i = 0; i < ARRAY_LENGTH(callees); i++) {
            uint64_t stub = shell_number("objdump -d --no-show-raw-insn --disassemble=call_stubs "
                                         "odd.so | awk '$2 ~ /^call/ && n++ == %zu { print $3 }'",
                                         i);
            assert_string_equal(named_binary_chain(&binary, stub), callees[i]);
            assert_string_equal(named_binary_chain(&binary, stub + 5), callees[i]);
        }
    }
}

TEST(stubs_of_bfd)
{
    check_stubs("bfd");
}

TEST(stubs_of_gold)
{
    check_stubs("gold");
}

TEST(stubs_of_lld)
{
    check_stubs("lld");
}

TEST(stubs_of_mold)
{
    check_stubs("mold");
}

TEST(stubs_that_mold_2_pads_to_8_bytes)
{
    static const char bytes[] = "\xff\x25\x10\x00\x00\x00\xcc\xcc"
                                "\xff\x25\x20\x00\x00\x00\xcc\xcc";
    struct cursor code = cursor_over(bytes, 16);
    const struct elf_arch *arch = elf_arch_find(EM_X86_64);
    assert_int_equal(arch->read_stub(&code, 0x1000).value, 0x1016);
    assert_int_equal(code.left, 8);
    assert_int_equal(arch->read_stub(&code, 0x1008).value, 0x102e);
}

TEST(stubs_of_a_static_program)
{
    run_shell("gcc -O2 -static -o static" WORKLOAD("inlines.c"));
    assert_true(has_chain("static", NULL, "strlen@plt"));
}

TEST(stubs_of_aarch64)
{
    // nop; adrp x16, +0x1f000; ldr x17, [x16, 0x18]; add x16, x16, 0x18; br x17
    static const uint32_t words[] = {0xd503201f, 0xf00000f0, 0xf9400e11, 0x91006210, 0xd61f0220};
    struct cursor code = cursor_over(words, sizeof words);
    const struct elf_arch *arch = elf_arch_find(EM_AARCH64);
    assert_int_equal(arch->read_stub(&code, 0x160c).kind, STUB_UNKNOWN);
    struct stub_target target = arch->read_stub(&code, 0x1610);
    assert_int_equal(target.kind, STUB_SLOT);
    assert_int_equal(target.value, 0x20018);
    assert_int_equal(code.left, 0);
}

TEST(stubs_of_riscv64)
{
    // jr t3; auipc t3, 2; ld t3, -16(t3); jalr t1, t3; nop
    static const uint32_t words[] = {0x000e0067, 0x00002e17, 0xff0e3e03, 0x000e0367, 0x00000013};
    struct cursor code = cursor_over(words, sizeof words);
    const struct elf_arch *arch = elf_arch_find(EM_RISCV);
    assert_int_equal(arch->read_stub(&code, 0x160c).kind, STUB_UNKNOWN);
    struct stub_target target = arch->read_stub(&code, 0x1610);
    assert_int_equal(target.kind, STUB_SLOT);
    assert_int_equal(target.value, 0x3600);
    assert_int_equal(code.left, 0);
}

TEST(the_vdso_lends_names_across_a_jump)
{
    need_machine("test $(uname -m) = x86_64");
    run_shell("gcc -nostdlib -shared -o vdso" WORKLOAD("vdso.s") "&& strip -o stripped vdso");
    uint64_t body = address_of_symbol("vdso", "body"), next = address_of_symbol("vdso", "next");
    AUTO_BINARY library = named_binary_open("stripped", NULL);
    assert_string_equal(named_binary_chain(&library, body), "");

    AUTO_BINARY vdso = named_binary_open("stripped", NULL);
    free(vdso.binary->path);
    vdso.binary->path = must_duplicate("[vdso]");
    assert_string_equal(named_binary_chain(&vdso, next - 1), "__vdso_time");
    assert_string_equal(named_binary_chain(&vdso, next), "");
}

TEST(debug_file_by_build_id)
{
    build_stripped("-Wl,--build-id=0xabcdef01");
    assert_false(has_chain("bin/program", "debug", "holder"));
    run_shell("mkdir -p debug/.build-id/ab && cp program.debug debug/.build-id/ab/cdef01.debug");
    assert_true(has_chain("bin/program", "debug", INLINED_CHAIN));
    assert_false(has_chain("bin/program", NULL, "holder"));
    run_shell("gcc -O2 -g -o debug/.build-id/ab/cdef01.debug" WORKLOAD("inlines.c"));
    assert_false(has_chain("bin/program", "debug", "holder"));
    run_shell("cp full debug/program");
    assert_true(has_chain("bin/program", "debug", INLINED_CHAIN));
}

TEST(debug_file_by_link_and_checksum)
{
    build_stripped("-Wl,--build-id=none");
    run_shell("objcopy --add-gnu-debuglink=program.debug bin/program");
    static const char *const places[] = {"bin", "bin/.debug", "debug", "debug/$(pwd -P)/bin"};
    array_for_each (place, places) {
        run_shell("mkdir -p %s && cp program.debug %s", *place, *place);
        assert_true(has_chain("bin/program", "debug", INLINED_CHAIN));
        run_shell("echo >>%s/program.debug", *place);
        assert_false(has_chain("bin/program", "debug", "holder"));
    }
}

TEST(a_fifo_for_a_debug_file_is_passed_over)
{
    build_stripped("");
    run_shell("objcopy --add-gnu-debuglink=program.debug bin/program && mkfifo bin/program.debug");
    assert_true(has_chain("bin/program", ".", INLINED_CHAIN));
}

TEST(mini_debug_info)
{
    need_shell("command -v xz >/dev/null");
    build_stripped("");
    run_shell("objcopy -S --keep-symbol=holder program.debug mini && xz -f mini && "
              "objcopy --add-section .gnu_debugdata=mini.xz bin/program");
    assert_true(has_chain("bin/program", NULL, "holder"));
}

TEST(a_file_written_over_lends_no_names)
{
    run_shell("gcc -O2 -g -Dholder=usurps -o other" WORKLOAD("inlines.c"));
    build_stripped("");
    uint64_t address = address_of_symbol("full", "holder");
    static const char *const changes[] = {"cat other >changing", "truncate -s 5000 changing"};
    array_for_each (change, changes) {
        run_shell("cp full changing && touch -d yesterday changing");
        AUTO_BINARY unread = named_binary_open("changing", NULL);
        AUTO_BINARY begun = named_binary_open("changing", NULL);
        AUTO_BINARY known = named_binary_open("changing", NULL);
        assert_string_equal(named_binary_chain(&begun, 0), "");
        assert_string_equal(named_binary_chain(&known, address), "holder");
        run_shell("%s", *change);
        assert_string_equal(named_binary_chain(&unread, address), "");
        assert_false(named_binary_has(&begun, "usurps"));
        assert_string_equal(named_binary_chain(&known, address), "holder");
    }
}

TEST(damaged_debug_information_leaves_the_symbols)
{
    build_stripped("");
    uint64_t address = address_of_symbol("full", "holder");
    uint64_t from = shell_number("objdump -h full | awk '$2 ~ /^.debug/ { print $6 }'");
    uint64_t to = shell_number("readelf -SW full | awk '/ .symtab/ { print $(NF - 5) }'");
    AUTO_CLOSE int file = open("full", O_RDWR | O_CLOEXEC);
    for (uint64_t at = from; at < to; at++) {
        uint8_t good, bad = at % 2 ? 0xff : at;
        assert_int_equal(pread(file, &good, 1, at), 1);
        assert_int_equal(pwrite(file, &bad, 1, at), 1);
        AUTO_BINARY binary = named_binary_open("full", NULL);
        for (uint64_t offset = 0; offset < 64; offset += 8)
            assert_memory_equal(named_binary_chain(&binary, address + offset), "holder", 6);
        assert_int_equal(pwrite(file, &good, 1, at), 1);
    }
}

TEST(next_function_in_eh_frame_hdr)
{
    // The encodings, .eh_frame, the count, and two rows of a start and an entry.
    const int32_t header[] = {0x3b031b01, 0, 2, -0x200, 0, -0x100, 0};
    assert_int_equal(unwind_next_function(header, sizeof header, 0x1000, 0xdff), 0xe00);
    assert_int_equal(unwind_next_function(header, sizeof header, 0x1000, 0xe00), 0xf00);
    assert_int_equal(unwind_next_function(header, sizeof header, 0x1000, 0xf00), UINT64_MAX);
    assert_int_equal(unwind_next_function(header, sizeof header - 1, 0x1000, 0), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(next_function_in_eh_frame_hdr),
        cmocka_unit_test(symbols_claim_only_their_own_code),
        cmocka_unit_test(the_plainest_alias_wins),
        cmocka_unit_test(stubs_of_bfd),
        cmocka_unit_test(stubs_of_gold),
        cmocka_unit_test(stubs_of_lld),
        cmocka_unit_test(stubs_of_mold),
        cmocka_unit_test(stubs_that_mold_2_pads_to_8_bytes),
        cmocka_unit_test(stubs_of_a_static_program),
        cmocka_unit_test(stubs_of_aarch64),
        cmocka_unit_test(stubs_of_riscv64),
        cmocka_unit_test(the_vdso_lends_names_across_a_jump),
        cmocka_unit_test(debug_file_by_build_id),
        cmocka_unit_test(debug_file_by_link_and_checksum),
        cmocka_unit_test(a_fifo_for_a_debug_file_is_passed_over),
        cmocka_unit_test(mini_debug_info),
        cmocka_unit_test(a_file_written_over_lends_no_names),
        cmocka_unit_test(damaged_debug_information_leaves_the_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
