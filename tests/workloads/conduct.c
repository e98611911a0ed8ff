// Shows how it was treated. It spins until SIGINT, SIGTERM or SIGHUP comes, goes on a little, and
// prints how many came. It creates the file "ready" once it would count them.

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

FRAME static void await_signal(void)
{
    FOR_MILLISECONDS(150)
    SPIN();
    close(creat("ready", 0666));
    while (!signals)
        SPIN();
}

int main(void)
{
    signal(SIGINT, count_signal);
    signal(SIGTERM, count_signal);
    signal(SIGHUP, count_signal);
    await_signal();
    for (int i = 0; i < 20; i++)
        usleep(10000);
    printf("signals: %d\n", (int)signals);
    return 7;
}
