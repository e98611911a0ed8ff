// Generated functions without frame pointers or unwind tables, one after the other at one address.
#include <xbyak/xbyak.h>
#include <xbyak/xbyak_util.h>

#include "burn.h"

using Kernel = void (*)();

FRAME void callback()
{
    SPIN();
}

FRAME void drive(Kernel kernel)
{
    FOR_MILLISECONDS(150)
    kernel();
}

struct Generator : Xbyak::CodeGenerator {
    Xbyak::util::Profiler names;

    Generator() : CodeGenerator(1 << 20)
    {
        names.init(Xbyak::util::Profiler::Perf);
    }

    Kernel publish(const char *name, const uint8_t *start)
    {
        names.set(name, start, getCurr() - start);
        return reinterpret_cast<Kernel>(start);
    }

    void loop(int turns, int unrolling)
    {
        Xbyak::Label top;
        mov(ebp, turns);
        L(top);
        for (int i = 0; i < unrolling; i++)
            mulps(Xbyak::Xmm(i % 2), xmm7);
        dec(ebp);
        jnz(top, T_NEAR);
    }

    // As numeric kernels are: tens of kilobytes in one loop, with rbp as the counter.
    Kernel unrolled()
    {
        const uint8_t *start = getCurr();
        push(rbp);
        push(r12);
        sub(rsp, 136);
        loop(20, 10000);
        add(rsp, 136);
        pop(r12);
        pop(rbp);
        ret();
        return publish("unrolled", start);
    }

    // Keeps the old stack pointer in a slot, or in r14 if there is a callee.
    Kernel realigned(const char *name, Kernel callee)
    {
        const uint8_t *start = getCurr();
        push(rbp);
        push(r14);
        mov(r14, rsp);
        sub(rsp, 200);
        and_(rsp, -64);
        if (callee) {
            mov(rbp, reinterpret_cast<size_t>(callee));
            call(rbp);
            mov(rsp, r14);
        } else {
            mov(ptr[rsp + 8], r14);
            xor_(r14, r14);
            loop(100000, 1);
            mov(rsp, ptr[rsp + 8]);
        }
        pop(r14);
        pop(rbp);
        ret();
        return publish(name, start);
    }
};

int main()
{
    Generator generator;
    drive(generator.unrolled());
    generator.reset();
    drive(generator.realigned("by_slot", nullptr));
    generator.reset();
    drive(generator.realigned("outer", generator.realigned("inner", callback)));
    KEEP_FRAME();
}
