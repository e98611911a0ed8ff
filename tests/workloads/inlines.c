// Spends its time in calls that are inlined two deep. With an argument, it first deletes its own
// binary or renames that file over it.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

ALWAYS_INLINE void inner_inline(void)
{
    SPIN();
}

ALWAYS_INLINE void outer_inline(void)
{
    inner_inline();
    KEEP_FRAME();
}

static FRAME void holder(void)
{
    FOR_MILLISECONDS(150)
    outer_inline();
}

int main(int count, char **arguments)
{
    if (count > 1) {
        usleep(100000); // nobody can open a binary that is gone before it is seen
        if (strcmp(arguments[1], "delete") ? rename(arguments[1], arguments[0])
                                           : unlink(arguments[0]))
            return 1;
    }
    holder();
    return 0;
}
