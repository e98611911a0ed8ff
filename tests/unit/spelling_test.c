#include <string.h>

#include "symbol/spelling.h"
#include "testing.h"

// `whole` may be null.
static void expect(const char *name, enum name_kind kind, const char *brief, const char *whole)
{
    CLEANUP(buffer_deinit) struct buffer got_brief = {0}, got_whole = {0};
    spell(name, kind, &got_brief, &got_whole);
    assert_string_equal(buffer_text(&got_brief), brief);
    if (whole)
        assert_string_equal(buffer_text(&got_whole), whole);
}

static void need_demangler(void)
{
#ifndef HAVE_LIBIBERTY
    expect("_Z3fooi", NAME_LINKED, "_Z3fooi", "_Z3fooi");
    SKIP("built without libiberty");
#endif
}

TEST(versions_and_suffixes_go)
{
    expect("memcpy@@GLIBC_2.14", NAME_LINKED, "memcpy", "memcpy");
    expect("parse.constprop.0.isra.0", NAME_LINKED, "parse", "parse.constprop.0.isra.0");
    expect("parse.llvm.123456", NAME_LINKED, "parse", "parse.llvm.123456");
    expect("parse.colder", NAME_LINKED, "parse.colder", NULL);
    expect("_Znot_mangled", NAME_LINKED, "_Znot_mangled", NULL);
    expect("", NAME_LINKED, "", "");
}

TEST(mangled_cpp)
{
    need_demangler();
    expect("_ZN6WidgetIiE3runEv", NAME_LINKED, "Widget<int>::run", "Widget<int>::run()");
    expect("_Z3maxIiET_S0_S0_.cold", NAME_LINKED, "max<int>",
           "int max<int>(int, int) [clone .cold]");
    expect("_ZNK4Shop4nameB5cxx11Ev", NAME_LINKED, "Shop::name", "Shop::name[abi:cxx11]() const");
    expect("_ZZ4mainENKUliE_clEi", NAME_LINKED, "main::{lambda#1}::operator()", NULL);
    expect("_ZN12_GLOBAL__N_14stepEv", NAME_LINKED, "(anonymous namespace)::step", NULL);
    expect("_ZNSt6vectorIiSaIiEE5clearEv", NAME_LINKED,
           "std::vector<int, std::allocator<int>>::clear", NULL);
    expect("_ZNSt6vectorIlSaIlEE5clearEv", NAME_LINKED, "std::vector<...>::clear", NULL);
    expect("_ZThn8_N1A1fEi", NAME_LINKED, "non-virtual thunk to A::f", NULL);
    expect("_ZdaPv", NAME_LINKED, "operator delete[]", "operator delete[](void*)");
}

TEST(mangled_rust)
{
    need_demangler();
    expect("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", NAME_LINKED, "core::fmt::write", NULL);
    expect("_ZN39_$LT$app..Gear$u20$as$u20$app..Turn$GT$4turn17h0123456789abcdefE", NAME_LINKED,
           "<app::Gear as app::Turn>::turn", NULL);
    expect("_RNvNtCs1234_3app4gear5drive", NAME_LINKED, "app::gear::drive", "app::gear::drive");
    expect("_RINvCs1234_3app5drivemE", NAME_LINKED, "app::drive::<u32>", NULL);
}

TEST(a_name_that_expands_without_end_stays_mangled)
{
    // Each pair is made of the one before it, twice.
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_append_text(&name, "_Z1f1PIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        buffer_append_format(&name, "S_IS%c_S%c_E", *digit, *digit);
    need_demangler();
    expect(buffer_text(&name), NAME_LINKED, "f", buffer_text(&name));
}

TEST(brackets_that_are_not_arguments)
{
    static const char *const unchanged[] = {
        "A::operator<",
        "A::operator<< <int>",
        "A::operator->",
        "A::operator()",
        "A::operator[]",
        "A<int>::operator>>=",
        "A::operator<=>",
        "Call<void (int)>::run",
        "Test<(1)>(2)>::run",
        "broken<name",
        "<[T] as core::fmt::Debug>::fmt",
        "<fn() -> u8 as app::Callable>::call",
        "core::ptr::<impl core::fmt::Debug for *const T>::fmt",
        "app::main::{{closure}}",
    };
    array_for_each (name, unchanged)
        expect(*name, NAME_SOURCE, *name, *name);
}

TEST(long_arguments_and_parameters_go)
{
    static const char *const cases[][2] = {
        {"A::run(int) const::{lambda(B<int>&)#2}::operator()", "A::run::{lambda#2}::operator()"},
        {"A::operator()(int)::Local::f", "A::operator()::Local::f"},
        {"Outer<Inner<a_rather_long_name, and_another> >::f", "Outer<Inner<...>>::f"},
        {"<[Cell<a_rather_long_name, and_another>; 2]>::f", "<[Cell<...>; 2]>::f"},
        {"cooperator<a_rather_long_name, and_another>", "cooperator<...>"},
        {"<Map<a_rather_long_name, and_another> as Iterator>::next",
         "<Map<...> as Iterator>::next"},
    };
    array_for_each (row, cases)
        expect((*row)[0], NAME_SOURCE, (*row)[1], (*row)[0]);
}

TEST(go_keeps_its_dots)
{
    expect("main.cold", NAME_GO, "main.cold", NULL);
    expect("main.(*T).run.func1", NAME_GO, "main.(*T).run.func1", NULL);
    expect("runtime.memmove.abi0", NAME_GO, "runtime.memmove", "runtime.memmove.abi0");
    expect("sort.By[go.shape.struct { X []int }].Less", NAME_GO, "sort.By[...].Less", NULL);
}

#define NUMBA_TAGS "B2v2B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx"

TEST(numba_names_are_python_paths)
{
    expect("_ZN8__main__5inner" NUMBA_TAGS, NAME_LINKED, "__main__.inner", NULL);
    expect("_ZN7cpython3app3run" NUMBA_TAGS, NAME_LINKED, "app.run [from Python]", NULL);
    expect("__ufunc__._ZN3app3run" NUMBA_TAGS, NAME_LINKED, "app.run [as ufunc]", NULL);
    expect("cfunc._ZN3app3run" NUMBA_TAGS, NAME_LINKED, "app.run [from C]", NULL);
    expect("_ZN5numba7cpython3sum12_3clocals_3e4impl" NUMBA_TAGS, NAME_LINKED,
           "numba.cpython.sum.<locals>.impl", NULL);
    expect("_ZN3app9caf_c3_a9" NUMBA_TAGS, NAME_LINKED, "app.caf\xc3\xa9", NULL);
    expect("_ZN3app13is_fast_3d_df" NUMBA_TAGS, NAME_LINKED, "app.is_fast_3d_df", NULL);
    expect("_ZN3app99cut", NAME_LINKED, "_ZN3app99cut", NULL);
    need_demangler();
    expect("_ZN3std4swapB7v160006Ev", NAME_LINKED, "std::swap", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_and_suffixes_go),
        cmocka_unit_test(mangled_cpp),
        cmocka_unit_test(mangled_rust),
        cmocka_unit_test(a_name_that_expands_without_end_stays_mangled),
        cmocka_unit_test(brackets_that_are_not_arguments),
        cmocka_unit_test(long_arguments_and_parameters_go),
        cmocka_unit_test(go_keeps_its_dots),
        cmocka_unit_test(numba_names_are_python_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
