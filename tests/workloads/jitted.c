// Code for a JIT to load: one function called NAME or, without that, a program for lli.
#include "burn.h"

ALWAYS_INLINE void count_down(long turns)
{
    while (turns--) // the tests know this line's number
        __asm__ volatile("");
}

#ifdef NAME

void NAME(long turns)
{
    count_down(turns);
}

#else

FRAME void inner(void)
{
    count_down(400000);
}

FRAME void outer(void)
{
#ifdef TURNS
    for (int i = 0; i < TURNS; i++)
#else
    FOR_MILLISECONDS(500)
#endif
        inner();
}

int main(void)
{
    outer();
    return 0;
}

#endif
