// Forks 100 children in turn. Each runs generated code with no frame pointer for some 4 ms.
// x86-64 only.

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

// sub rsp, 40; mov ecx, 400000; 1: dec ecx; jnz 1b; add rsp, 40; ret
static const unsigned char code[] = {0x48, 0x83, 0xec, 0x28, 0xb9, 0x80, 0x1a, 0x06, 0x00,
                                     0xff, 0xc9, 0x75, 0xfc, 0x48, 0x83, 0xc4, 0x28, 0xc3};

FRAME void child(void)
{
    void *area = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*generated)(void) = memcpy(area, code, sizeof code);
    FOR_MILLISECONDS(4)
    generated();
}

int main(void)
{
    for (int i = 0; i < 100; i++) {
        if (!fork()) {
            child();
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
