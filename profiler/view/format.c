#include "view/format.h"

#include "base/text.h"
#include "profile/folded.h"
#include "profile/recording.h"
#include "view/export/firefox.h"
#include "view/export/pprof.h"
#include "view/export/speedscope.h"
#include "view/export/svg.h"
#include "view/page/html.h"

static void write_recording(struct profile *profile, const struct view_options *options,
                            FILE *stream)
{
    (void)options;
    recording_write(profile, stream);
}

static void write_folded(struct profile *profile, const struct view_options *options, FILE *stream)
{
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &options->tree);
    folded_write(&tree, stream);
}

static void write_folded_compressed(struct profile *profile, const struct view_options *options,
                                    FILE *stream)
{
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &options->tree);
    folded_write_compressed(&tree, stream);
}

// An ending comes before any shorter one that it ends in.
static const struct format formats[] = {
    {"html", ".html", .time_slices = HTML_TIME_SLICES, .write = html_write,
     .write_diff = html_write_diff},
    {"svg", ".svg", .time_slices = 1, .write = svg_write, .write_diff = svg_write_diff},
    {"folded", ".folded", .time_slices = 1, .write = write_folded},
    {"folded-zstd", ".folded.zst", .time_slices = 1, .write = write_folded_compressed},
    {"recording", ".zst", .is_recording = true, .write = write_recording},
    {"pprof", ".pb.gz", .time_slices = 1, .write = pprof_write},
    {"speedscope", ".speedscope.json", .is_json = true, .write = speedscope_write},
    {"firefox", ".firefox.json", .is_json = true, .write = firefox_write},
};

const struct format *format_choose(const char *name, const char *path, struct error *error)
{
    if (!name && !strcmp(path, "-"))
        name = "folded";
    CLEANUP(buffer_deinit) struct buffer known = {0};
    array_for_each (format, formats) {
        if (name ? !strcmp(name, format->name) : text_ends_with(path, format->ending))
            return format;
        buffer_append_format(&known, " %s", name ? format->name : format->ending);
    }
    if (name) {
        error_set(error, "there is no format '%s'", name);
        error_suggest(error, "use one of:%s", buffer_text(&known));
    } else {
        error_set(error, "cannot tell the format of %s from its ending", path);
        error_suggest(error, "give --format, or end it in one of:%s", buffer_text(&known));
    }
    return NULL;
}
