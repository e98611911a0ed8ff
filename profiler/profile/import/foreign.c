#include "profile/import/foreign.h"

#include <string.h>

enum {
    BINARY_SPAN = 128,
};

static const char FROM_RECORDING[] =
    "give the recording that it was made from, such as flamewalk.zst";
static const char TO_UTF8[] = "iconv -f UTF-16 -t UTF-8 FILE | flamewalk report -";

static const struct kind {
    const char *magic, *what, *fix;
} kinds[] = {
    {"PERFILE2", "perf's binary data", "perf script -i FILE | flamewalk report -"},
    {"\177ELF", "a program or a library", "to profile a program: flamewalk record -- PROGRAM"},
    {"#!", "a script", "to profile a script: flamewalk record -- SCRIPT"},
    {"\x1f\x8b", "gzipped inside other compression", "zstdcat FILE | flamewalk report -"},
    {"\3757zXZ", "compressed with xz", "xzcat FILE | flamewalk report -"},
    {"BZh", "compressed with bzip2", "bzcat FILE | flamewalk report -"},
    {"PK\3\4", "a zip archive", "unpack it, and give the profile that it holds"},
    {"\xff\xfe", "UTF-16 text", TO_UTF8},
    {"\xfe\xff", "UTF-16 text", TO_UTF8},
    {"<", "a web page or a picture", FROM_RECORDING},
    {"{", "JSON, which is only written for other tools", FROM_RECORDING},
};

static const struct kind *find_kind(const void *bytes, size_t size)
{
    array_for_each (kind, kinds)
        if (size >= strlen(kind->magic) && !memcmp(bytes, kind->magic, strlen(kind->magic)))
            return kind;
    return NULL;
}

// pprof has no magic number and may begin with a newline, but its tags are control characters.
bool foreign_check_inflated(const char *bytes, size_t size, const char *name, struct error *error)
{
    for (size_t i = 0; i < size && i < BINARY_SPAN; i++) {
        if ((unsigned char)bytes[i] < '\t' && !find_kind(bytes, size)) {
            error_set(error,
                      "cannot read %s: it is gzipped binary data, such as a pprof profile "
                      "or a tar archive",
                      name);
            return error_suggest(error, "for pprof: go tool pprof FILE; for tar: unpack it");
        }
    }
    return true;
}

bool foreign_explain(const void *bytes, size_t size, const char *name, struct error *error)
{
    const struct kind *kind = find_kind(bytes, size);
    if (kind) {
        error_set(error, "cannot read %s: it is %s", name, kind->what);
        return error_suggest(error, "%s", kind->fix);
    }
    error_set(error, "cannot read %s: it is not a recording, folded text or perf script text",
              name);
    return error_suggest(error, "to make a recording: flamewalk record -- PROGRAM");
}
