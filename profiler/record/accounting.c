#include "record/accounting.h"

#include <sys/param.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "sample/machine.h"

#define FEWEST_TO_NOTE 10 // samples

// The kernel's count is of the present, so it can be set against the samples only while we are no
// further behind than this.
#define LONGEST_LAG (10 * MILLISECOND)

// Reading it is spaced out so that it takes no more than this fraction of our time.
#define READING_SHARE 200

static void note_setup(const struct accounting *accounting, struct profile *profile)
{
    const struct sampler_setup *setup = sampler_setup(accounting->sampler);
    if (setup->is_stack_reduced)
        profile_warn(profile,
                     "Only %s of each stack was copied, so that no samples would be lost from "
                     "buffers of %s. A lower -F%s allows more.",
                     text_size(setup->stack_size).text, text_size(setup->ring_size).text,
                     setup->is_short_of_memory ? " or a higher ulimit -l" : "");
    if (setup->is_rate_limited)
        profile_warn(profile,
                     "Sampled at %s Hz, since kernel.perf_event_max_sample_rate allows no more. "
                     "The kernel lowers that when samples take too long.",
                     text_count(setup->frequency).text);
}

void accounting_begin(struct accounting *accounting, struct profile *profile, uint64_t time)
{
    const struct recorder_options *options = accounting->options;
    const struct sampler_setup *setup = sampler_setup(accounting->sampler);
    struct utsname system;
    uname(&system);
    profile->info = (struct profile_info){
        .command = profile_add_string(profile, accounting->description),
        .host = profile_add_string(profile, system.nodename),
        .kernel_release = profile_add_string(profile, system.release),
        .architecture = profile_add_string(profile, sample_machine.name),
        .event = profile_add_string(profile, options->counter->name),
        .unwind_mode = profile_add_string(profile, recorder_mode_names[options->unwind_mode]),
        .start_time = clock_read(CLOCK_REALTIME) - (clock_now() - time),
        .frequency = setup->frequency,
        .period = setup->period,
        .stack_size = setup->stack_size,
        .is_wall_clock = options->is_wall_clock,
        .excludes_kernel = !setup->has_kernel,
    };
    vector_for_each (label, &options->labels) {
        AUTO_FREE char *key = must_have(strndup(*label, strcspn(*label, "=")));
        profile_add_label(profile, key, *label + strlen(key) + 1);
    }
    note_setup(accounting, profile);
}

static uint64_t growth(uint64_t earlier, uint64_t now)
{
    return now - MIN(earlier, now);
}

void accounting_update(struct accounting *accounting, struct profile *profile, uint64_t time,
                       bool is_last)
{
    uint64_t now = clock_now();
    bool asks_kernel = is_last || (now >= accounting->next_reading && now < time + LONGEST_LAG);
    struct sampler_totals totals = sampler_totals(accounting->sampler, asks_kernel);
    const struct sampler_totals *earlier = &accounting->earlier_of_sampler;
    struct profile_info *info = &profile->info;
    info->lost_samples = growth(earlier->lost_samples, totals.lost_samples);
    info->dropped_samples = growth(earlier->dropped_samples, totals.dropped_samples);
    info->throttled_time = growth(earlier->throttled_time, totals.throttled_time);
    info->short_thread_time = growth(earlier->short_thread_time, totals.short_thread_time);
    info->rejected_jit_lines =
        accounting->totals.rejected_jit_lines - accounting->earlier.rejected_jit_lines;
    if (totals.cgroup_failure)
        profile_warn(profile,
                     "The cgroup was made again, and for a time it could not be sampled: %s.",
                     strerror(totals.cgroup_failure));
    if (asks_kernel && totals.counted) {
        accounting->next_reading = now + READING_SHARE * (clock_now() - now);
        info->multiplexed_total = growth(earlier->multiplexed, totals.multiplexed);
        info->event_total = growth(earlier->counted, totals.counted) + info->multiplexed_total;
        info->sampled_total = accounting->totals.sampled - accounting->earlier.sampled;
        // The kernel counts lost records of every kind, and only so many can have been samples.
        if (info->period)
            info->lost_samples = MIN(info->lost_samples,
                                     growth(info->sampled_total, info->event_total) / info->period);
    }
    if (is_last) {
        accounting->earlier = accounting->totals;
        accounting->earlier_of_sampler = totals;
    }
}

void accounting_explain_unheld(struct profile *profile, const uint64_t unheld[HOLD_OUTCOME_COUNT],
                               uint64_t samples)
{
    static const char *const causes[HOLD_OUTCOME_COUNT] = {
        [HOLD_NOT_TRIED] = "came before their process or CPU was set up for that",
        [HOLD_LATE] = "had a thread that may have run on first",
        [HOLD_EXCLUDED] = "ran on a CPU that flamewalk may not use",
        [HOLD_UNREADABLE] = ("came from a process whose memory this user may not read (root, "
                             "CAP_SYS_PTRACE or kernel.yama.ptrace_scope=0 would help)"),
        [HOLD_BUSY] = "came while others were being read",
        [HOLD_TIMED_OUT] = "had too much to read",
        [HOLD_INCONSISTENT] = "met a runtime's records in the middle of a change",
    };
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint64_t total = 0;
    for (int cause = 0; cause < HOLD_OUTCOME_COUNT; cause++) {
        if (!unheld[cause] || !causes[cause])
            continue;
        buffer_append_format(&text, "%s%s %s", total ? "; " : "", text_count(unheld[cause]).text,
                             causes[cause]);
        total += unheld[cause];
    }
    AUTO_FREE char *note = must_format("Samples that lack callers or script frames, since their "
                                       "memory could not be read in time: %s.",
                                       buffer_text(&text));
    if (total >= MAX(samples / 100, FEWEST_TO_NOTE))
        profile_add_note(profile, note, total > samples / 20);
}

uint64_t accounting_lost_samples(const struct accounting *accounting)
{
    struct sampler_totals totals = sampler_totals(accounting->sampler, false);
    return MAX(totals.lost_samples, accounting->earlier_of_sampler.lost_samples) +
           totals.dropped_samples;
}
