// Reads the clock for a second, on a stack at least 64 KiB deep, and prints the median of the gaps
// of over a microsecond, in nanoseconds. Sampled fast enough, most of those gaps are samples.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (int)(*(const long *)a - *(const long *)b);
}

int main(void)
{
    static long gaps[1 << 16];
    char ballast[64 << 10];
    explicit_bzero(ballast, sizeof ballast);
    size_t count = 0;
    for (long last = now(), end = last + 1000000000; last < end && count < 1 << 16;) {
        long next = now();
        if (next - last > 1000)
            gaps[count++] = next - last;
        last = next;
    }
    qsort(gaps, count, sizeof *gaps, compare);
    printf("%ld\n", gaps[count / 2]);
    return 0;
}
