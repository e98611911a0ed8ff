// Xbyak puts two kernels in turn at one address, for 300 and 100 ms, and lists them with its own
// profiler class. Neither keeps a frame pointer.
#include <unistd.h>
#include <xbyak/xbyak.h>
#include <xbyak/xbyak_util.h>

#include "burn.h"

struct Kernel : Xbyak::CodeGenerator {
    Xbyak::util::Profiler map;

    void generate(const char *name, int frame_size)
    {
        reset();
        push(rbp);
        sub(rsp, frame_size);
        mov(rbp, rdi);
        Xbyak::Label loop;
        L(loop);
        dec(rbp);
        jnz(loop);
        add(rsp, frame_size);
        pop(rbp);
        ret();
        map.set(name, getCode(), getSize());
    }
};

FRAME void drive(const Kernel &kernel, double milliseconds)
{
    FOR_MILLISECONDS(milliseconds) kernel.getCode<void (*)(long)>()(400000);
}

int main()
{
    Kernel kernel;
    kernel.map.init(Xbyak::util::Profiler::Perf);
    kernel.generate("long_kernel", 16);
    drive(kernel, 300);
    kernel.generate("short_kernel", 48);
    drive(kernel, 100);
    return unlink(("/tmp/perf-" + std::to_string(getpid()) + ".map").c_str());
}
