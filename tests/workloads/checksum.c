// Spends its time on one line of an inlined function.
#include "burn.h"

ALWAYS_INLINE unsigned long mix(unsigned long sum, unsigned long value)
{
    return (sum ^ value) * 1099511628211UL; // the hot line
}

FRAME unsigned long checksum(unsigned long sum)
{
    for (unsigned long value = 0; value < 400000; value++)
        sum = mix(mix(sum, value), sum >> 7);
    return sum;
}

int main(void)
{
    volatile unsigned long sum = 0;
    FOR_MILLISECONDS(200)
    sum = checksum(sum);
    return 0;
}
