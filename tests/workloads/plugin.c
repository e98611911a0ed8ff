// A library whose busy function is called NAME.
#include "burn.h"

FRAME void NAME(void)
{
    FOR_MILLISECONDS(150)
    SPIN();
}

void run(void)
{
    NAME();
    KEEP_FRAME();
}
