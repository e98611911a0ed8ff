#include "arch.h"

const struct unwind_arch *unwind_arch_find(int machine)
{
    static const struct unwind_arch *const all[] = {&unwind_x86_64, &unwind_i386, &unwind_aarch64,
                                                    &unwind_riscv64};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (all[i]->machine == machine)
            return all[i];
    return NULL;
}
