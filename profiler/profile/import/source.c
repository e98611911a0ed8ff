#include "profile/import/source.h"

#include <fcntl.h>
#include <sys/param.h>

enum {
    PIECE_SIZE = 256 << 10,
};

gzFile source_open(int descriptor, const char *name, struct error *error)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        return must_have(gzdopen(copy, "r"));
    error_set(error, "cannot read %s: %m", name);
    return NULL;
}

void source_close(gzFile *source)
{
    if (*source)
        gzclose(*source);
}

bool source_read(gzFile source, uint64_t wanted, struct buffer *out, const char *name,
                 struct error *error)
{
    for (int got = 1; wanted && got > 0;) {
        unsigned size = MIN(wanted, PIECE_SIZE);
        got = gzread(source, buffer_reserve(out, size), size);
        out->size += MAX(got, 0);
        wanted -= MAX(got, 0);
    }
    int status;
    gzerror(source, &status);
    if (status == Z_OK)
        return true;
    if (status == Z_ERRNO)
        return error_set(error, "cannot read %s: %m", name);
    error_set(error, "cannot decompress %s: %s", name,
              status == Z_BUF_ERROR ? "it is cut short" : zError(status));
    return error_suggest(error, "zcat gives what is intact; from text, remove the last line");
}
