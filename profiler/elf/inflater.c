#include "elf/inflater.h"

#include <limits.h>
#include <sys/param.h>
#include <zstd.h>

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state deflate_stream;
#else
#include <zlib.h>
typedef z_stream deflate_stream;
#endif

#include "base/memory.h"

enum {
    INPUT_SIZE = 32 << 10,
    ZLIB_HEADER_SIZE = 2,
};

struct inflater {
    inflater_source *source;
    void *context;
    uint64_t next, end;
    bool has_ended;
    ZSTD_DStream *zstd; // null for zlib
    deflate_stream zlib;
    ZSTD_inBuffer input; // for either
    uint8_t bytes[INPUT_SIZE];
};

// The C library's debug file alone holds megabytes to inflate, which ISA-L does in a third of the
// time.
#ifdef HAVE_ISAL

static bool begin_stream(deflate_stream *stream)
{
    isal_inflate_init(stream);
    return true;
}

static bool continue_stream(deflate_stream *stream)
{
    return isal_inflate(stream) == ISAL_DECOMP_OK && stream->block_state != ISAL_BLOCK_FINISH;
}

static void end_stream(deflate_stream *stream)
{
    (void)stream;
}

#else

static bool begin_stream(deflate_stream *stream)
{
    return inflateInit2(stream, -MAX_WBITS) == Z_OK;
}

static bool continue_stream(deflate_stream *stream)
{
    return inflate(stream, Z_NO_FLUSH) == Z_OK;
}

static void end_stream(deflate_stream *stream)
{
    inflateEnd(stream);
}

#endif

struct inflater *inflater_create(enum inflater_format format, inflater_source *source,
                                 void *context, uint64_t from, uint64_t to)
{
    struct inflater *inflater = must_allocate(1, sizeof *inflater);
    inflater->source = source;
    inflater->context = context;
    inflater->next = from;
    inflater->end = to;
    inflater->input.src = inflater->bytes;
    if (format == INFLATE_ZSTD) {
        inflater->zstd = must_have(ZSTD_createDStream());
    } else {
        // Raw deflate: the checksum costs time, and is at the end, which is seldom reached.
        inflater->next = MIN(from + ZLIB_HEADER_SIZE, to);
        inflater->has_ended = !begin_stream(&inflater->zlib);
    }
    return inflater;
}

void inflater_destroy(struct inflater *inflater)
{
    if (!inflater)
        return;
    if (inflater->zstd)
        ZSTD_freeDStream(inflater->zstd);
    else
        end_stream(&inflater->zlib);
    free(inflater);
}

static bool refill(struct inflater *inflater)
{
    if (inflater->input.pos < inflater->input.size)
        return true;
    size_t size = MIN(INPUT_SIZE, inflater->end - inflater->next);
    inflater->input.pos = 0;
    inflater->input.size = size;
    inflater->next += size;
    return !size ||
           inflater->source(inflater->context, inflater->next - size, inflater->bytes, size);
}

static bool step_zlib(struct inflater *inflater, ZSTD_outBuffer *output)
{
    deflate_stream *stream = &inflater->zlib;
    stream->next_in = inflater->bytes + inflater->input.pos;
    stream->avail_in = inflater->input.size - inflater->input.pos;
    stream->next_out = (uint8_t *)output->dst + output->pos;
    stream->avail_out = MIN(output->size - output->pos, UINT_MAX);
    bool goes_on = continue_stream(stream);
    inflater->input.pos = stream->next_in - inflater->bytes;
    output->pos = stream->next_out - (uint8_t *)output->dst;
    return goes_on;
}

size_t inflater_read(struct inflater *inflater, void *bytes, size_t size)
{
    ZSTD_outBuffer output = {.dst = bytes, .size = size};
    while (output.pos < size && !inflater->has_ended && refill(inflater)) {
        size_t before = output.pos + inflater->input.pos;
        bool goes_on =
            inflater->zstd
                ? !ZSTD_isError(ZSTD_decompressStream(inflater->zstd, &output, &inflater->input))
                : step_zlib(inflater, &output);
        inflater->has_ended = !goes_on || output.pos + inflater->input.pos == before;
    }
    inflater->has_ended |= output.pos < size;
    return output.pos;
}
