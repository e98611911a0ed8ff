#include "commands.h"

int record_main(int argc, char **argv)
{
    return argc && argv;
}
