#include "profile/folded.h"

#include <ctype.h>
#include <inttypes.h>
#include <zstd.h>

#include "profile/import/folded_parser.h"

enum {
    CHUNK_SIZE = 128 << 10,
    COMPRESSION_LEVEL = 1, // sorted lines repeat their neighbours, which any level finds
};

// Other tools would read a space and a number at the end of a name as a second count.
static void join_trailing_number(char *name, size_t length)
{
    size_t at = length;
    while (at && (isdigit((unsigned char)name[at - 1]) || name[at - 1] == '.'))
        at--;
    if (at && at < length && name[at - 1] == ' ')
        name[at - 1] = '_';
    else if (folded_line_has_count(name) && strchr(name, ' ')) // such as "-1" or "1e5"
        *strrchr(name, ' ') = '_';
}

// The format has no escapes, so what would be read as syntax is replaced.
static char *spell_label(const struct tree *tree, uint32_t label)
{
    struct buffer spelling = {0};
    buffer_append_text(&spelling, tree_label_name(tree, label));
    buffer_append_text(&spelling, tree_kind_suffix(tree->labels.items[label].kind));
    char *text = buffer_text(&spelling);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    size_t length = spelling.size;
    if (length && text[length - 1] == ' ')
        text[length - 1] = '_';
    join_trailing_number(text, length);
    if (tree->labels.items[label].kind == TREE_PROCESS && (text[0] == '#' || text[0] == ' '))
        text[0] = '_';
    return text;
}

// Hands the text to `emit` in chunks. The last one, which may be empty, is marked.
static void write_lines(const struct tree *tree,
                        void (*emit)(void *context, const struct buffer *text, bool is_last),
                        void *context)
{
    AUTO_FREE char **spellings = must_allocate(tree->labels.count, sizeof *spellings);
    for (uint32_t label = 0; label < tree->labels.count; label++)
        spellings[label] = spell_label(tree, label);

    CLEANUP(buffer_deinit) struct buffer path = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE size_t *path_sizes = must_allocate(tree->nodes.count, sizeof *path_sizes);
    for (uint32_t id = tree_next(tree, 0); id; id = tree_next(tree, id)) {
        const struct tree_node *node = &tree->nodes.items[id];
        path.size = path_sizes[node->parent];
        if (node->parent)
            buffer_append_byte(&path, ';');
        buffer_append_text(&path, spellings[node->label]);
        path_sizes[id] = path.size;
        if (!node->self)
            continue;
        buffer_append(&text, path.bytes, path.size);
        buffer_append_format(&text, " %" PRIu64 "\n", node->self);
        if (text.size >= CHUNK_SIZE) {
            emit(context, &text, false);
            text.size = 0;
        }
    }
    emit(context, &text, true);

    for (uint32_t label = 0; label < tree->labels.count; label++)
        free(spellings[label]);
}

static void emit_plain(void *stream, const struct buffer *text, bool is_last)
{
    (void)is_last;
    if (text->size)
        fwrite(text->bytes, 1, text->size, stream);
}

void folded_write(const struct tree *tree, FILE *stream)
{
    write_lines(tree, emit_plain, stream);
}

struct compressor {
    ZSTD_CCtx *zstd;
    FILE *stream;
};

static void emit_compressed(void *context, const struct buffer *text, bool is_last)
{
    struct compressor *compressor = context;
    ZSTD_inBuffer input = {text->bytes, text->size, 0};
    size_t pending;
    do {
        char bytes[16 << 10];
        ZSTD_outBuffer output = {bytes, sizeof bytes, 0};
        pending = ZSTD_compressStream2(compressor->zstd, &output, &input,
                                       is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(pending))
            must_have(NULL); // nothing else can make compression fail
        fwrite(bytes, 1, output.pos, compressor->stream);
    } while (is_last ? pending > 0 : input.pos < input.size);
}

void folded_write_compressed(const struct tree *tree, FILE *stream)
{
    struct compressor compressor = {must_have(ZSTD_createCCtx()), stream};
    ZSTD_CCtx_setParameter(compressor.zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor.zstd, ZSTD_c_checksumFlag, 1);
    write_lines(tree, emit_compressed, &compressor);
    ZSTD_freeCCtx(compressor.zstd);
}
