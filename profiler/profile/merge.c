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

bool merge_match_clock(const struct profile_info *ours, const char *our_name,
                       const struct profile_info *theirs, const char *name, struct error *error)
{
    // An input without a period, such as folded text, does not say what it leaves out.
    const struct profile_info *other = ours->is_wall_clock ? theirs : ours;
    if (!ours->is_wall_clock == !theirs->is_wall_clock || !other->period)
        return true;
    error_set(error, "%s is a wall-clock profile, and %s has CPU time only",
              other == ours ? name : our_name, other == ours ? our_name : name);
    return error_suggest(
        error, "give --state running for the CPU time of both, or record both with --wall");
}

bool merge_add_clock(struct profile *profile, const struct profile_info *theirs, const char *name,
                     struct error *error)
{
    if (!merge_match_clock(&profile->info, "an earlier input", theirs, name, error))
        return false;
    profile->info.is_wall_clock |= theirs->is_wall_clock;
    return true;
}
