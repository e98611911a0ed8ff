// The statistics of a comparison, and the advice that follows from them.

#include "comparison.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

// The chain is good enough when it is right for this percentage of samples.
#define GOOD_AGREEMENT 95

// A confidence interval of more points than this says nothing.
#define WIDE_INTERVAL 10

// Fewer samples than this say little.
#define FEW_SAMPLES 50

// The 97.5th percentile of Student's t. Past the table, the rotation is within 0.2%.
static double student_t(size_t degrees)
{
    static const double table[] = {NAN, 12.706, 4.303, 3.182, 2.776, 2.571};
    return degrees < ARRAY_LENGTH(table) ? table[degrees]
                                         : 1.96 + 2.372 / degrees + 3.2 / (degrees * degrees);
}

// Pairing cancels the machine's slow drifts, and logarithms make faster and slower symmetric.
struct slowdown slowdown_between(const double *before, const double *after, size_t count)
{
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += log(after[i] / before[i]) / count;
    for (size_t i = 0; i < count; i++)
        squares += pow(log(after[i] / before[i]) - mean, 2);
    double margin = count > 1 ? student_t(count - 1) * sqrt(squares / (count - 1) / count) : NAN;
    return (struct slowdown){100 * expm1(mean), 100 * expm1(mean - margin),
                             100 * expm1(mean + margin)};
}

// The percentage of a busy thread's time that sampling takes.
static double overhead(const struct comparison *comparison, enum unwind_mode mode)
{
    return 100.0 * comparison->modes[mode].sample_cost * comparison->frequency / SECOND;
}

static void advise_rebuilding(const struct chain_check *chain_check, struct buffer *text)
{
    // Those that break less than the chain may get wrong are not worth rebuilding.
    uint64_t samples = chain_check->judged + chain_check->verdicts[CHAIN_NO_EVIDENCE];
    size_t listed = 0;
    bool has_generated = false;
    vector_for_each (object, &chain_check->objects) {
        if (100 * object->samples < (100 - GOOD_AGREEMENT) * samples)
            continue;
        has_generated |= object->is_generated;
        if (!object->is_generated && listed < 4)
            buffer_append_format(text, "%s%s", listed++ ? ", " : " For fp to work, rebuild ",
                                 text_base_name(object->object));
    }
    if (listed)
        buffer_append_text(text, " with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer. GCC "
                                 "still gives no frame to a leaf that needs no stack.");
    if (has_generated)
        buffer_append_text(text, " Generated code breaks the chain, which no rebuild can mend.");
    if (100 * chain_check->verdicts[CHAIN_TOO_DEEP] > (100 - GOOD_AGREEMENT) * chain_check->judged)
        buffer_append_text(text, " Many stacks are deeper than kernel.perf_event_max_stack.");
}

static void advise_on_baseline(const struct comparison *comparison, struct buffer *text)
{
    const struct slowdown *cost = &comparison->frame_pointer_cost;
    if (slowdown_is_noise(cost) && !(cost->high - cost->low < WIDE_INTERVAL))
        buffer_append_text(text, " These runs vary too much to tell what keeping frame pointers "
                                 "costs; a larger -n would help.");
    else if (slowdown_is_noise(cost))
        buffer_append_text(text, " Keeping frame pointers cost nothing that these runs could tell "
                                 "from noise.");
    else if (cost->percent < 0)
        buffer_append_text(text, " The build with frame pointers is the faster one, so keep them.");
    else
        buffer_append_format(
            text,
            " Keeping frame pointers costs %.1f%% all the time; without them, auto "
            "costs %.1f%% only while profiling.",
            cost->percent, overhead(comparison, UNWIND_MODE_AUTO));
}

char *comparison_recommend(const struct comparison *comparison)
{
    const struct chain_check *chain_check = &comparison->chain_check;
    const struct recorder_statistics *automatic = &comparison->modes[UNWIND_MODE_AUTO].total;
    struct quantity complete = text_percent(automatic->complete_walks, automatic->walks);
    struct quantity right = text_percent(chain_check->verdicts[CHAIN_RIGHT], chain_check->judged);
    double fp = overhead(comparison, UNWIND_MODE_CHAIN);
    double full = overhead(comparison, UNWIND_MODE_AUTO);

    struct buffer text = {0};
    if (chain_check->judged + chain_check->verdicts[CHAIN_NO_EVIDENCE] < FEW_SAMPLES) {
        buffer_append_text(&text,
                           "The command gave too few samples to judge. Give it more work, or "
                           "raise -F.");
    } else if (2 * automatic->complete_walks < automatic->walks) {
        const struct recorder_statistics *chain = &comparison->modes[UNWIND_MODE_CHAIN].total;
        buffer_append_format(
            &text,
            "Most stacks cannot be walked to their end: auto completes %s and fp "
            "%s. flamewalk report, on a recording of the command, gives the reasons.",
            complete.text, text_percent(chain->complete_walks, chain->walks).text);
    } else if (chain_check->judged < chain_check->verdicts[CHAIN_NO_EVIDENCE]) {
        buffer_append_format(
            &text,
            "Use --unwind auto, the default: it completes %s of stacks, for %.1f%% "
            "of a busy thread's time against fp's %.1f%%. Most samples could not "
            "test the frame-pointer chain, as auto had nothing else to go by.",
            complete.text, full, fp);
    } else if (100 * chain_check->verdicts[CHAIN_RIGHT] >= GOOD_AGREEMENT * chain_check->judged) {
        buffer_append_format(
            &text,
            "--unwind fp is enough for this build: its stacks are right in %s of "
            "samples, for %.1f%% of a busy thread's time. auto, the default, takes "
            "%.1f%% and completes %s.",
            right.text, fp, full, complete.text);
    } else {
        buffer_append_format(
            &text,
            "Use --unwind auto, the default: it completes %s of stacks, for %.1f%% "
            "of a busy thread's time. fp takes %.1f%%, but its stacks are right in "
            "only %s of samples.",
            complete.text, full, fp, right.text);
        advise_rebuilding(chain_check, &text);
    }
    if (full <= fp)
        buffer_append_text(
            &text, " What the stack copy adds to a sample was lost in this machine's noise.");
    if (comparison->baseline)
        advise_on_baseline(comparison, &text);
    return buffer_text(&text);
}
