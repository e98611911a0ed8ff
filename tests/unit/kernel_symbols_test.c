#include "base/clock.h"
#include "named_binary.h"
#include "symbol/kernel_query.h"
#include "testing.h"

#define IMAGE                      \
    "0000000000000000 A per_cpu\n" \
    "ffffffff81000000 T first\n"   \
    "ffffffff81000000 T _text\n"   \
    "ffffffff81000100 t second\n"  \
    "ffffffff81000200 T _etext\n"  \
    "ffffffff82000000 D data\n"    \
    "ffffffff83000000 B _end\n"

static void write_list(const char *text)
{
    AUTO_FCLOSE FILE *stream = must_have(fopen("kallsyms", "w"));
    fputs(text, stream);
}

static const char *name_at(struct kallsyms *list, uint64_t address, uint64_t now)
{
    static char text[128];
    struct kernel_function function;
    if (!kallsyms_find(list, address, now, &function))
        return "";
    snprintf(text, sizeof text, "%s %s", function.name, function.module ? function.module : "-");
    return text;
}

TEST(the_list_names_code_only)
{
    write_list(IMAGE "ffffffffc0001000 t later\t[disk]\n"
                     "ffffffffc0000000 t earlier\t[net]\n"
                     "ffffffffc0000080 d table\t[net]\n");
    struct kallsyms *list = kallsyms_create("kallsyms");
    assert_false(kallsyms_is_hidden(list));
    assert_string_equal(name_at(list, 0xffffffff810000ff, 0), "first -");
    assert_string_equal(name_at(list, 0xffffffff81000100, 0), "second -");
    assert_string_equal(name_at(list, 0xffffffffc000007f, 0), "earlier net");
    assert_string_equal(name_at(list, 0xffffffffc0001010, 0), "later disk");
    static const uint64_t nameless[] = {0x1000, 0xffffffff81000200, 0xffffffff82000008,
                                        0xffffffffc0000080, 0xffffffffd0000000};
    array_for_each (address, nameless)
        assert_string_equal(name_at(list, *address, 0), "");
    kallsyms_destroy(list);
}

TEST(the_list_is_read_again_for_code_loaded_later)
{
    write_list(IMAGE "ffffffffc0000000 t bpf_prog_old\t[bpf]\n");
    struct kallsyms *list = kallsyms_create("kallsyms");
    assert_string_equal(name_at(list, 0xffffffffc0000010, 0), "bpf_prog_old bpf");
    write_list(IMAGE "ffffffffc0000000 t bpf_prog_old\t[bpf]\n"
                     "ffffffffc0000400 t bpf_prog_new\t[bpf]\n");
    assert_string_equal(name_at(list, 0xffffffffc0000410, MILLISECOND), "bpf_prog_new bpf");
    kallsyms_destroy(list);
}

TEST(a_hidden_list_names_nothing)
{
    write_list("0000000000000000 T first\n0000000000000000 t second\n");
    static const char *const paths[] = {"kallsyms", "absent"};
    array_for_each (path, paths) {
        struct kallsyms *list = kallsyms_create(*path);
        assert_true(kallsyms_is_hidden(list));
        assert_string_equal(name_at(list, 0xffffffff81000000, 0), "");
        kallsyms_destroy(list);
    }
}

TEST(answers_of_the_kernel)
{
    struct kernel_function function;
    char in_module[] = "send+0x10/0x80 [net]", own[] = "bpf_prog_load+0x0/0x80";
    char unknown[] = "0xffffffffd0000000";
    assert_true(kernel_query_parse(in_module, 0x1010, &function));
    assert_string_equal(function.name, "send");
    assert_string_equal(function.module, "net");
    assert_int_equal(function.start, 0x1000);
    assert_int_equal(function.size, 0x80);
    assert_true(kernel_query_parse(own, 0x1000, &function));
    assert_null(function.module);
    assert_false(kernel_query_parse(unknown, 0x1000, &function));
}

TEST(this_kernel_and_a_program_loaded_later)
{
    need_machine("grep -q '^f.* T schedule$' /proc/kallsyms");
    struct kernel_symbols *symbols = kernel_symbols_create();
    uint64_t address = shell_number("grep ' T schedule$' /proc/kallsyms");
    struct symbol symbol;
    assert_true(kernel_symbols_find(symbols, address + 5, &symbol));
    assert_string_equal(symbol.calls[0].name, "schedule");
    assert_int_equal(symbol.start, address);

    struct kernel_query *program = kernel_query_create();
    if (program && system("grep -q flamewalk_names /proc/kallsyms") == 0) {
        address = shell_number("grep flamewalk_names /proc/kallsyms | tail -n 1");
        assert_true(kernel_symbols_find(symbols, address + 5, &symbol));
        assert_non_null(strstr(symbol.calls[0].name, "_flamewalk_names"));
        assert_string_equal(symbol.module, "bpf");
    }
    kernel_query_destroy(program);
    kernel_symbols_destroy(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_list_names_code_only),
        cmocka_unit_test(the_list_is_read_again_for_code_loaded_later),
        cmocka_unit_test(a_hidden_list_names_nothing),
        cmocka_unit_test(answers_of_the_kernel),
        cmocka_unit_test(this_kernel_and_a_program_loaded_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
