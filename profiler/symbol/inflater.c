#include "symbol/inflater.h"

#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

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
    z_stream zlib;
    ZSTD_inBuffer input; // for either
    uint8_t bytes[INPUT_SIZE];
};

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
        // Raw, to save summing for a checksum at the end, which is seldom reached.
        inflater->next = MIN(from + ZLIB_HEADER_SIZE, to);
        inflater->has_ended = inflateInit2(&inflater->zlib, -MAX_WBITS) != Z_OK;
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
        inflateEnd(&inflater->zlib);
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
    z_stream *stream = &inflater->zlib;
    stream->next_in = inflater->bytes + inflater->input.pos;
    stream->avail_in = inflater->input.size - inflater->input.pos;
    stream->next_out = (uint8_t *)output->dst + output->pos;
    stream->avail_out = MIN(output->size - output->pos, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    inflater->input.pos = stream->next_in - inflater->bytes;
    output->pos = stream->next_out - (uint8_t *)output->dst;
    return status == Z_OK;
}

static bool step_zstd(struct inflater *inflater, ZSTD_outBuffer *output)
{
    size_t before = output->pos + inflater->input.pos;
    return !ZSTD_isError(ZSTD_decompressStream(inflater->zstd, output, &inflater->input)) &&
           output->pos + inflater->input.pos > before;
}

size_t inflater_read(struct inflater *inflater, void *bytes, size_t size)
{
    ZSTD_outBuffer output = {.dst = bytes, .size = size};
    while (output.pos < size && !inflater->has_ended)
        inflater->has_ended =
            !refill(inflater) || !(inflater->zstd ? step_zstd : step_zlib)(inflater, &output);
    return output.pos;
}
