// flamewalk export: a profile for other tools.

#include "commands.h"
#include "convert.h"
#include "input.h"

int export_main(int argc, char **argv)
{
    static const struct conversion conversion = {
        .doc = "Write a profile for other tools.\n" INPUT_FILES_DOC "\v"
               "Formats, and their endings:\n"
               "  pprof         .pb.gz\n"
               "  speedscope    .speedscope.json\n"
               "  firefox       .firefox.json\n"
               "  folded        .folded, or -o - for standard output\n"
               "  folded-zstd   .folded.zst\n"
               "  recording     .zst\n"
               "  html, svg     .html, .svg\n"
               "\n"
               "Examples:\n"
               "  flamewalk export -o cpu.pb.gz && go tool pprof -top cpu.pb.gz\n"
               "  flamewalk export --thread main -o - | grep malloc\n"
               "  flamewalk export cut.zst -o whole.zst",
    };
    return convert_main(argc, argv, &conversion);
}
