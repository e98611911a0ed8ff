#include "view/diff_measure.h"

#include <math.h>

#include "base/clock.h"

const char *const diff_measure_names[] = {
    [DIFF_SHARE] = "share", [DIFF_TIME] = "time", [DIFF_RATE] = "rate"};

enum diff_measure diff_choose_measure(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[DIFF_BEFORE], *after = &diff->sides[DIFF_AFTER];
    if (!before->unit || !after->unit || !profile_recorded_time(&before->info) ||
        !profile_recorded_time(&after->info))
        return DIFF_SHARE;
    return before->info.ran_to_end && after->info.ran_to_end ? DIFF_TIME : DIFF_RATE;
}

bool diff_set_measure(struct diff *diff, enum diff_measure measure, struct error *error)
{
    for (int i = 0; i < DIFF_SIDES && measure != DIFF_SHARE; i++) {
        const struct diff_side *side = &diff->sides[i];
        if (measure == DIFF_RATE && !profile_recorded_time(&side->info))
            error_set(error, "%s does not say how long it ran, so it has no rate",
                      side->caption.title);
        else if (!side->unit && diff->sides[!i].unit)
            error_set(error, "%s does not say what its counts stand for", side->caption.title);
        else
            continue;
        return error_suggest(error, "compare two recordings, or give --measure share");
    }
    diff->measure = measure;
    return true;
}

double diff_scale(const struct diff *diff, int side)
{
    const struct diff_side *run = &diff->sides[side];
    if (diff->measure == DIFF_SHARE)
        return 1.0 / run->weight;
    double worth = run->info.period ? (double)run->info.period / SECOND : 1;
    return diff->measure == DIFF_RATE ? worth * SECOND / profile_recorded_time(&run->info) : worth;
}

static bool is_clock(const struct diff *diff)
{
    return diff->sides[DIFF_BEFORE].info.period;
}

const char *diff_unit(const struct diff *diff)
{
    uint32_t unit = diff->sides[DIFF_BEFORE].unit;
    return is_clock(diff) ? "seconds" : unit ? profile_string(diff->profile, unit) : "samples";
}

// Two estimates of the variance of the difference are made, and the larger is used.
//
// The pooled one supposes that nothing changed. For samples of equal weight it gives the usual test
// of two Poisson counts, or for shares that of two proportions. The other takes each run as it is,
// and so allows for a few long waits among many samples. page/measure.js has the same test.
struct diff_change diff_compare(const struct diff *diff, const struct diff_amount *amount)
{
    struct diff_change change = {0};
    double observations = 0, resolution = 0, steps = 0, separate = 0;
    for (int i = 0; i < DIFF_SIDES; i++) {
        const struct diff_side *side = &diff->sides[i];
        double scale = diff_scale(diff, i), squares = amount->squares[i];
        double value = change.values[i] = scale * amount->weight[i];
        // What one observation adds to the value.
        double step =
            scale * (squares ? squares / amount->weight[i] : side->squares / side->weight);
        observations += value / step;
        resolution += 1 / step;
        steps += step;
        if (diff->measure == DIFF_SHARE)
            squares = pow(1 - value, 2) * squares + pow(value, 2) * (side->squares - squares);
        separate += scale * scale * squares;
    }
    double common = observations / resolution;
    double pooled = common * steps * (diff->measure == DIFF_SHARE ? 1 - common : 1);
    change.difference = change.values[DIFF_AFTER] - change.values[DIFF_BEFORE];
    if (fabs(change.difference) < 1e-12 * change.values[DIFF_BEFORE]) // only rounding
        change.difference = 0;
    change.is_noise = round(observations) < DIFF_LEAST_SAMPLES ||
                      !(fabs(change.difference) > DIFF_NOISE_LIMIT * sqrt(fmax(pooled, separate)));
    return change;
}

struct diff_change diff_compare_runs(const struct diff *diff)
{
    const struct diff_side *sides = diff->sides;
    return diff_compare(diff, &(struct diff_amount){{sides[0].weight, sides[1].weight},
                                                    {sides[0].squares, sides[1].squares}});
}

// A conversion of a larger number would be undefined.
static uint64_t to_count(double value)
{
    return fmin(round(value), 0x1p63);
}

struct quantity diff_value_text(const struct diff *diff, double value)
{
    if (diff->measure == DIFF_SHARE)
        return text_percent(to_count(value * SECOND), SECOND);
    if (is_clock(diff))
        return text_duration(to_count(value * SECOND));
    struct quantity text = text_count(to_count(value));
    if (diff->measure == DIFF_RATE && value < 100)
        snprintf(text.text, sizeof text.text, "%.2f", value);
    return text;
}

struct quantity diff_difference_text(const struct diff *diff, double difference)
{
    struct quantity text;
    if (diff->measure == DIFF_SHARE)
        snprintf(text.text, sizeof text.text, "%+.1f", 100 * difference);
    else
        snprintf(text.text, sizeof text.text, "%c%.30s", difference < 0 ? '-' : '+',
                 diff_value_text(diff, fabs(difference)).text);
    return text;
}

char *diff_describe(const struct diff *diff)
{
    if (diff->measure == DIFF_SHARE)
        return must_duplicate("Comparing shares of each run's total; changes are in points.");
    const char *what = !is_clock(diff)                               ? diff_unit(diff)
                       : diff->sides[DIFF_BEFORE].info.is_wall_clock ? "wall-clock time"
                                                                     : "CPU time";
    struct diff_change change = diff_compare_runs(diff);
    return must_format("Comparing %s%s. The whole run: %s → %s (%+.1f%%%s).", what,
                       diff->measure == DIFF_RATE ? " per second" : "",
                       diff_value_text(diff, change.values[DIFF_BEFORE]).text,
                       diff_value_text(diff, change.values[DIFF_AFTER]).text,
                       100 * change.difference / change.values[DIFF_BEFORE],
                       change.is_noise ? ", within noise" : "");
}
