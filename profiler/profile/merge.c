#include "profile/merge.h"

bool merge_match_event(struct profile *profile, const struct profile_info *theirs, const char *name,
                       double *scale, struct error *error)
{
    const struct profile_info *ours = &profile->info;
    *scale = 1;
    if (ours->period && theirs->period) {
        *scale = (double)theirs->period / ours->period;
        if (ours->period != theirs->period)
            profile_add_note(profile,
                             "The inputs were sampled at different rates, so their counts "
                             "are scaled to the first one's.",
                             false);
    } else if (ours->event && theirs->event && ours->event != theirs->event) {
        error_set(error, "%s counts %s, and the input before it counts %s", name,
                  profile_string(profile, theirs->event), profile_string(profile, ours->event));
        return error_suggest(error, "read them one at a time");
    }
    return true;
}
