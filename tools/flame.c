// flamewalk flame: a profile as a flame graph.

#include "commands.h"
#include "convert.h"
#include "input.h"

int flame_main(int argc, char **argv)
{
    static const struct conversion conversion = {
        .doc = "Draw a flame graph: a page to explore (.html) or a picture (.svg). Without -o, it "
               "writes flamewalk.html.\n" INPUT_FILES_DOC "\v"
               "Examples:\n"
               "  flamewalk flame -o graph.svg\n"
               "  flamewalk flame --split thread --focus parse -o parse.html\n"
               "  perf script | flamewalk flame - -o perf.html",
        .default_output = "flamewalk.html",
    };
    return convert_main(argc, argv, &conversion);
}
