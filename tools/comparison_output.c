// A comparison as tables for people, and as JSON.

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "comparison.h"
#include "view/export/json.h"
#include "view/terminal/terminal.h"

enum {
    LABEL_WIDTH = 26,
    CELL_WIDTH = 17,
    BREAKERS_SHOWN = 8,
    BREAKERS_IN_JSON = 100,
};

static const enum unwind_mode columns[COMPARISON_MODES] = {UNWIND_MODE_CHAIN, UNWIND_MODE_CFI,
                                                           UNWIND_MODE_AUTO};

static double ratio(double part, double whole)
{
    return whole ? part / whole : NAN;
}

// The figures of one mode. Each is NAN if there was nothing to measure.
struct figures {
    double sample_cost, profiler_time, bytes, walk_per_sample, walk_per_frame, complete, depth;
};

static struct figures figures_of(const struct comparison *comparison, enum unwind_mode mode)
{
    const struct mode_result *result = &comparison->modes[mode];
    const struct recorder_statistics *total = &result->total;
    return (struct figures){
        .sample_cost = result->sample_cost ? (double)result->sample_cost : NAN,
        .profiler_time = ratio(result->profiler_time, comparison->runs),
        .bytes = ratio(total->sample_bytes, total->samples),
        .walk_per_sample = ratio(total->walk_time, total->walks),
        .walk_per_frame = ratio(total->walk_time, total->frames),
        .complete = 100 * ratio(total->complete_walks, total->walks),
        .depth = ratio(total->frames, total->walks),
    };
}

// ---- Tables ----

static struct quantity cell(struct quantity (*spell)(uint64_t), double value)
{
    return isnan(value) ? (struct quantity){"-"} : spell(llround(value));
}

static struct quantity decimal(const char *unit, double value)
{
    struct quantity text = {"-"};
    if (!isnan(value))
        snprintf(text.text, sizeof text.text, "%.1f%s", value, unit);
    return text;
}

static struct quantity slowdown_text(const struct slowdown *slowdown)
{
    struct quantity text = {"within noise"};
    if (!slowdown_is_noise(slowdown) || isnan(slowdown->low))
        snprintf(text.text, sizeof text.text, "%+.1f%%", slowdown->percent);
    return text;
}

static struct quantity interval_text(const struct slowdown *slowdown)
{
    struct quantity text = {"needs -n 2"};
    if (slowdown->high >= 1000 && slowdown->high > 2 * slowdown->low)
        text = (struct quantity){"needs a larger -n"};
    else if (!isnan(slowdown->low))
        snprintf(text.text, sizeof text.text, "%+.1f to %+.1f%%", slowdown->low, slowdown->high);
    return text;
}

static void print_modes(const struct comparison *comparison, const struct terminal *terminal)
{
    static const char *const labels[] = {
        "",
        "Slowdown",
        "  95% confidence",
        "One sample, to its thread",
        "Profiler CPU, a run",
        "Ring bytes, a sample",
        "Unwinding, a sample",
        "Unwinding, a frame",
        "Lost samples",
        "Complete stacks",
        "Mean depth",
    };
    struct quantity cells[COMPARISON_MODES][ARRAY_LENGTH(labels)];
    for (size_t i = 0; i < COMPARISON_MODES; i++) {
        const struct mode_result *result = &comparison->modes[columns[i]];
        struct figures figures = figures_of(comparison, columns[i]);
        struct quantity column[ARRAY_LENGTH(labels)] = {
            {""},
            slowdown_text(&result->slowdown),
            interval_text(&result->slowdown),
            cell(text_duration, figures.sample_cost),
            cell(text_duration, figures.profiler_time),
            cell(text_count, figures.bytes),
            cell(text_duration, figures.walk_per_sample),
            cell(text_duration, figures.walk_per_frame),
            text_count(result->total.lost_samples),
            decimal("%", figures.complete),
            decimal("", figures.depth),
        };
        snprintf(column[0].text, sizeof column[0].text, "%s", recorder_mode_names[columns[i]]);
        memcpy(cells[i], column, sizeof column);
    }

    for (size_t row = 0; row < ARRAY_LENGTH(labels); row++) {
        fprintf(terminal->stream, "%s%-*s", row ? "" : terminal_style(terminal, TERMINAL_BOLD),
                LABEL_WIDTH, labels[row]);
        for (size_t i = 0; i < COMPARISON_MODES; i++) {
            int padding = CELL_WIDTH - (int)terminal_text_width(cells[i][row].text);
            fprintf(terminal->stream, " %*s%s", MAX(padding, 0), "", cells[i][row].text);
        }
        fprintf(terminal->stream, "%s\n", row ? "" : terminal_style(terminal, TERMINAL_PLAIN));
    }
    terminal_write_wrapped(terminal,
                           "The kernel does fp's walk, within the cost of a sample; its unwinding "
                           "figures are only our check of the result. Unwinding includes loading "
                           "each binary's tables.",
                           0);
}

static void print_heading(const struct terminal *terminal, const char *heading)
{
    fprintf(terminal->stream, "\n%s%s%s\n", terminal_style(terminal, TERMINAL_BOLD), heading,
            terminal_style(terminal, TERMINAL_PLAIN));
}

static void print_verdicts(const struct chain_check *chain_check, const struct terminal *terminal)
{
    static const char *const descriptions[] = {
        [CHAIN_RIGHT] = "right",
        [CHAIN_SKIPS] = "skips a caller",
        [CHAIN_STOPS] = "stops early",
        [CHAIN_TOO_DEEP] = "stops at the kernel's limit on depth",
    };
    AUTO_FREE char *heading = must_format("The frame-pointer chain, against auto in the same %s "
                                          "samples",
                                          text_count(chain_check->judged).text);
    print_heading(terminal, heading);
    for (size_t i = 0; chain_check->judged && i < ARRAY_LENGTH(descriptions); i++)
        if (i != CHAIN_TOO_DEEP || chain_check->verdicts[i])
            fprintf(terminal->stream, "  %6s  %s\n",
                    text_percent(chain_check->verdicts[i], chain_check->judged).text,
                    descriptions[i]);
    if (chain_check->verdicts[CHAIN_NO_EVIDENCE])
        fprintf(terminal->stream,
                "  %s more were no evidence: auto fell short, or used the chain.\n",
                text_count(chain_check->verdicts[CHAIN_NO_EVIDENCE]).text);
}

static void print_breakers(const struct chain_check *chain_check,
                           const chain_check_ranking *ranking, const char *heading,
                           const struct terminal *terminal)
{
    uint64_t samples = chain_check->judged + chain_check->verdicts[CHAIN_NO_EVIDENCE];
    if (ranking->count)
        print_heading(terminal, heading);
    for (size_t i = 0; i < MIN(ranking->count, BREAKERS_SHOWN); i++) {
        const struct chain_breaker *breaker = &ranking->items[i];
        int used =
            fprintf(terminal->stream, "  %7s  %6s  ", text_percent(breaker->samples, samples).text,
                    text_percent(breaker->first, samples).text);
        AUTO_FREE char *name = breaker->function ? must_format("%s (%s)", breaker->function,
                                                               text_base_name(breaker->object))
                                                 : must_duplicate(breaker->object);
        terminal_write_fitted(terminal, name, terminal_room(terminal, used));
        putc('\n', terminal->stream);
    }
}

void comparison_print(const struct comparison *comparison, FILE *stream)
{
    const struct chain_check *chain_check = &comparison->chain_check;
    struct terminal terminal = terminal_of(stream);
    terminal_write_fitted(&terminal, comparison->command, terminal_room(&terminal, 0));
    fprintf(stream, "\n%s unprofiled; %s run%s of each kind, at %s Hz\n\n",
            cell(text_duration, comparison->unprofiled_time).text,
            text_count(comparison->runs).text, comparison->runs == 1 ? "" : "s",
            text_count(comparison->frequency).text);
    print_modes(comparison, &terminal);
    print_verdicts(chain_check, &terminal);
    print_breakers(chain_check, &chain_check->functions,
                   "  Samples   First  Functions that break it", &terminal);
    print_breakers(chain_check, &chain_check->objects, "  Samples   First  Binaries that break it",
                   &terminal);
    if (comparison->baseline) {
        print_heading(&terminal, "Keeping frame pointers, against the baseline");
        fprintf(stream, "  %s (95%% confidence: %s)\n",
                slowdown_text(&comparison->frame_pointer_cost).text,
                interval_text(&comparison->frame_pointer_cost).text);
    }
    print_heading(&terminal, "Recommendation");
    AUTO_FREE char *advice = comparison_recommend(comparison);
    terminal_write_wrapped(&terminal, advice, 2);
}

// ---- JSON ----

// Writes a member and the comma after it. What could not be measured is null.
static void write_number(FILE *stream, const char *key, double value)
{
    if (isfinite(value))
        fprintf(stream, "\"%s\":%.10g,", key, round(value * 1000) / 1000);
    else
        fprintf(stream, "\"%s\":null,", key);
}

static void write_slowdown(FILE *stream, const struct slowdown *slowdown)
{
    write_number(stream, "slowdown_percent", slowdown->percent);
    write_number(stream, "slowdown_low_percent", slowdown->low);
    write_number(stream, "slowdown_high_percent", slowdown->high);
    json_write_members(stream, "{s:b}", "within_noise", slowdown_is_noise(slowdown));
}

static void write_mode(FILE *stream, const struct comparison *comparison, enum unwind_mode mode)
{
    const struct mode_result *result = &comparison->modes[mode];
    struct figures figures = figures_of(comparison, mode);
    fprintf(stream, "\"%s\":{", recorder_mode_names[mode]);
    write_number(stream, "samples", result->total.samples);
    write_number(stream, "lost_samples", result->total.lost_samples);
    write_number(stream, "sample_cost_ns", figures.sample_cost);
    write_number(stream, "profiler_cpu_ns", figures.profiler_time);
    write_number(stream, "bytes_per_sample", figures.bytes);
    write_number(stream, "unwind_ns_per_sample", figures.walk_per_sample);
    write_number(stream, "unwind_ns_per_frame", figures.walk_per_frame);
    write_number(stream, "complete_percent", figures.complete);
    write_number(stream, "mean_depth", figures.depth);
    write_slowdown(stream, &result->slowdown);
    putc('}', stream);
}

static void write_breakers(FILE *stream, const char *key, const chain_check_ranking *ranking)
{
    fprintf(stream, "\"%s\":[", key);
    for (size_t i = 0; i < MIN(ranking->count, BREAKERS_IN_JSON); i++) {
        const struct chain_breaker *breaker = &ranking->items[i];
        json_separate(stream, i);
        json_write(stream, "{s:s*, s:s, s:I, s:I}", "function", breaker->function, "object",
                   breaker->object, "samples", (long long)breaker->samples, "first_samples",
                   (long long)breaker->first);
    }
    fputs("],", stream);
}

void comparison_print_json(const struct comparison *comparison, FILE *stream)
{
    static const char *const verdict_keys[] = {
        [CHAIN_RIGHT] = "fp_agreement_percent",
        [CHAIN_SKIPS] = "fp_skips_percent",
        [CHAIN_STOPS] = "fp_stops_percent",
        [CHAIN_TOO_DEEP] = "fp_too_deep_percent",
    };
    const struct chain_check *chain_check = &comparison->chain_check;
    putc('{', stream);
    write_number(stream, "runs", comparison->runs);
    write_number(stream, "frequency", comparison->frequency);
    write_number(stream, "unprofiled_ns", comparison->unprofiled_time);
    fputs("\"modes\":{", stream);
    for (size_t i = 0; i < COMPARISON_MODES; i++) {
        json_separate(stream, i);
        write_mode(stream, comparison, columns[i]);
    }
    fputs("},", stream);

    write_number(stream, "fp_judged_samples", chain_check->judged);
    write_number(stream, "fp_unjudged_samples", chain_check->verdicts[CHAIN_NO_EVIDENCE]);
    for (size_t i = 0; i < ARRAY_LENGTH(verdict_keys); i++)
        write_number(stream, verdict_keys[i],
                     100 * ratio(chain_check->verdicts[i], chain_check->judged));
    write_breakers(stream, "fp_breakers", &chain_check->functions);
    write_breakers(stream, "fp_breaking_objects", &chain_check->objects);
    if (comparison->baseline) {
        fputs("\"baseline\":{", stream);
        write_slowdown(stream, &comparison->frame_pointer_cost);
        fputs("},", stream);
    }
    AUTO_FREE char *advice = comparison_recommend(comparison);
    json_write_members(stream, "{s:s, s:s}", "command", comparison->command, "recommendation",
                       advice);
    fputs("}\n", stream);
}
