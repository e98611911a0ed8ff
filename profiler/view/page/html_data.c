#include "view/page/html_data.h"

#include <inttypes.h>

#include "view/page/html_tables.h"
#include "view/page/packed.h"

static void write_caption(FILE *stream, const struct caption *caption)
{
    packed_write_string(stream, "{\"title\":", caption->title);
    fputs(",\"facts\":[", stream);
    vector_for_each (fact, &caption->facts) {
        packed_write_string(stream, fact == caption->facts.items ? "[" : ",[", fact->value);
        packed_write_string(stream, ",", fact->label);
        fputs(fact->is_poor ? ",true]" : ",false]", stream);
    }
    fputs("],\"details\":[", stream);
    vector_for_each (detail, &caption->details)
        packed_write_string(stream, detail == caption->details.items ? "" : ",", *detail);
    fputs("],\"remarks\":[", stream);
    vector_for_each (remark, &caption->quality.remarks)
        packed_write_string(stream, remark == caption->quality.remarks.items ? "" : ",", *remark);
    fprintf(stream, "],\"graveRemarks\":%zu}", caption->quality.grave_remarks);
}

static void write_diff(FILE *stream, const struct diff *diff)
{
    fputs(",\"runs\":[", stream);
    array_for_each (side, diff->sides) {
        fputs(side == diff->sides ? "" : ",", stream);
        write_caption(stream, &side->caption);
    }
    AUTO_FREE char *description = diff_describe(diff);
    packed_write_string(stream, "],\"diff\":{\"description\":", description);
    packed_write_string(stream, ",\"unit\":", diff_unit(diff));
    fprintf(stream,
            ",\"measure\":\"%s\",\"scales\":[%.17g,%.17g],\"noiseLimit\":%g,\"leastSamples\":%d}",
            diff_measure_names[diff->measure], diff_scale(diff, DIFF_BEFORE),
            diff_scale(diff, DIFF_AFTER), DIFF_NOISE_LIMIT, DIFF_LEAST_SAMPLES);
}

void html_data_write(struct profile *profile, const struct diff *diff,
                     const struct caption *caption, const struct view_options *options,
                     FILE *stream)
{
    packed_write_string(stream, "{\"title\":", caption->title);
    if (diff) {
        write_diff(stream, diff);
    } else {
        fputs(",\"runs\":[", stream);
        write_caption(stream, caption);
        fputc(']', stream);
    }
    packed_write_string(stream, ",\"unit\":", profile_unit(profile));
    fprintf(stream, ",\"period\":%" PRIu64, diff ? 0 : profile->info.period);
    const struct tree_options *tree = &options->tree;
    fprintf(stream,
            ",\"options\":{\"byProcess\":%d,\"byThread\":%d,\"wholeNames\":%d,\"noInlined\":%d,"
            "\"noKernel\":%d,\"showsRuntime\":%d,\"mergeTiers\":%d}",
            tree->by_process, tree->by_thread, tree->whole_names, tree->no_inlined, tree->no_kernel,
            options->shows_runtime, tree->merge_tiers);
    html_tables_write(profile, diff, options->sources, stream);
    fputc('}', stream);
}
