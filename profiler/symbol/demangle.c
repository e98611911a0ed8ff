#include "symbol/demangle.h"

#ifdef HAVE_LIBIBERTY

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h> // Debian and Ubuntu
#else
#include <demangle.h>
#endif
#include <setjmp.h>

enum {
    LENGTH_LIMIT = 64 << 10,
};

struct sink {
    struct buffer *out;
    size_t start;
    jmp_buf too_long;
};

// Back-references let a short name stand for gigabytes, and only longjmp stops libiberty.
static void append(const char *text, size_t length, void *context)
{
    struct sink *sink = context;
    if (sink->out->size - sink->start + length > LENGTH_LIMIT)
        longjmp(sink->too_long, 1);
    buffer_append(sink->out, text, length);
}

static bool run_demanglers(struct sink *sink, const char *mangled, int options)
{
    if (setjmp(sink->too_long))
        return false;
    // Rust's older names are valid C++ names too.
    if (rust_demangle_callback(mangled, 0, append, sink))
        return true;
    sink->out->size = sink->start;
    return cplus_demangle_v3_callback(mangled, options, append, sink);
}

bool demangle(struct buffer *out, const char *mangled, enum demangle_detail detail)
{
    if (!is_mangled(mangled))
        return false;
    struct sink sink = {.out = out, .start = out->size};
    if (run_demanglers(&sink, mangled, DMGL_ANSI | (detail == DEMANGLE_WHOLE ? DMGL_PARAMS : 0)))
        return true;
    out->size = sink.start;
    return false;
}

#else

bool demangle(struct buffer *out, const char *mangled, enum demangle_detail detail)
{
    (void)out, (void)mangled, (void)detail;
    return false;
}

#endif
