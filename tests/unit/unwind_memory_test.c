// Fails each of the unwinder's allocations in turn. A walk may end early, but must stay true.
#include <string.h>

#include "stepping.h"
#include "testing.h"

static long allocations_left = -1;

// The linker sends the library's calls here.
#define FAILING(name, parameters, arguments)                        \
    void *__real_##name parameters;                                 \
    void *__wrap_##name parameters;                                 \
    void *__wrap_##name parameters                                  \
    {                                                               \
        return allocations_left-- ? __real_##name arguments : NULL; \
    }

FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(reallocarray, (void *old, size_t count, size_t size), (old, count, size))

__attribute__((no_sanitize("address", "undefined"))) static void callback(void)
{
    __asm__ volatile("");
}

TEST(a_failed_allocation_invents_no_caller)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
    // push %rbp; xor %ebp, %ebp; jnz 1f; call *%rdi; 1: pop %rbp; ret
    static const char code[] = "\x55\x31\xed\x75\x02\xff\xd7\x5d\xc3";
    size_t shortened = 0;
    bool has_failed = true;
    for (long good = 0; has_failed; good++) {
        struct own_process *process = own_process_create();
        void *function = (void *)own_process_add_generated(process, sizeof code)->start;
        memcpy(function, code, sizeof code);

        allocations_left = good;
        struct unwinder *unwinder = unwinder_create(EM_X86_64, &process->target);
        struct stepping got = {0};
        if (unwinder)
            got = step_through(unwinder, UNWIND_MODE_AUTO, 0, function, (uint64_t)callback);
        has_failed = allocations_left < 0;
        allocations_left = -1;

        assert_int_equal(got.wrong, 0);
        shortened += got.cut_short;
        unwinder_destroy(unwinder);
        own_process_destroy(process);
    }
    assert_true(shortened > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_allocation_invents_no_caller)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
