// Spends 200 ms in each of `before`, `marked` and `after`, and marks the second for --control.
// Usage: marks [FIFO ACK]

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#define PHASE(name)                   \
    FRAME void name(void)             \
    {                                 \
        FOR_MILLISECONDS(200) SPIN(); \
    }

PHASE(before)
PHASE(marked)
PHASE(after)

static void tell(char **argv, const char *line)
{
    char answer[8];
    if (argv[1] && (write(open(argv[1], O_WRONLY), line, strlen(line)) < 0 ||
                    read(open(argv[2], O_RDONLY), answer, sizeof answer) != sizeof "ack\n"))
        _exit(1);
}

int main(int argc, char **argv)
{
    before();
    tell(argv, "enable\r\n");
    marked();
    tell(argv, "\ndisable\n");
    after();
    return argc != 1 && argc != 3;
}
