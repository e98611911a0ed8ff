// two_parts WORK BYSTANDER: spends so many milliseconds of CPU time in each of two functions.
#include <stdlib.h>

#include "burn.h"

FRAME void work(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds)
    SPIN();
}

FRAME void bystander(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds)
    SPIN();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    work(strtod(argv[1], NULL));
    bystander(strtod(argv[2], NULL));
    return 0;
}
