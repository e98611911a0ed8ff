#include "sample/holding.h"

#include <sys/param.h>

#include "sample/holder.h"

// A CPU's samples stop waking once this many in a row were not wanted.
#define UNWANTED_LIMIT 1000

struct held_cpu {
    struct holder *holder; // started at the first sample that wakes
    bool is_waking, is_excluded;
    unsigned unwanted;
};

void holding_init(struct holding *holding, const struct plan *plan, struct attachment *attachment,
                  int alert)
{
    *holding = (struct holding){plan, attachment, .alert = alert};
    vector_resize(&holding->cpus, plan->samples.rings.count);
}

void holding_deinit(struct holding *holding)
{
    vector_for_each (cpu, &holding->cpus)
        holder_destroy(cpu->holder);
    vector_deinit(&holding->cpus);
}

static void set_waking(struct holding *holding, struct held_cpu *cpu, bool is_waking)
{
    cpu->unwanted = 0;
    is_waking &= !cpu->is_excluded;
    if (is_waking != cpu->is_waking &&
        attachment_set_waking(holding->attachment, cpu - holding->cpus.items, is_waking))
        cpu->is_waking = is_waking;
    if (cpu->holder)
        holder_set_active(cpu->holder, cpu->is_waking);
}

// A new process may run anywhere, and a CPU that takes no samples pays nothing.
void holding_set_inspected(struct holding *holding, size_t processes, bool has_new)
{
    if (has_new || (holding->inspected && !processes))
        vector_for_each (cpu, &holding->cpus)
            set_waking(holding, cpu, processes);
    holding->inspected = processes;
}

void holding_take_sample(struct holding *holding, struct event *sample)
{
    struct held_cpu *cpu = &holding->cpus.items[sample->ring];
    const struct inspector *inspector = &holding->plan->inspector;
    if (cpu->holder)
        holder_complete(cpu->holder, sample);
    if (!holding->inspected)
        return;
    bool is_wanted = inspector->wants(inspector->context, sample->pid);
    if (!cpu->holder && !cpu->is_excluded && (is_wanted || cpu->is_waking)) {
        cpu->holder = holder_create(holding->plan, sample->ring, holding->alert);
        cpu->is_excluded = !cpu->holder;
        set_waking(holding, cpu, true);
    }
    if (cpu->is_excluded)
        sample->sample.hold = HOLD_EXCLUDED;
    if (is_wanted || ++cpu->unwanted == UNWANTED_LIMIT)
        set_waking(holding, cpu, is_wanted);
}

uint64_t holding_horizon(const struct holding *holding, uint64_t now)
{
    uint64_t horizon = now;
    vector_for_each (cpu, &holding->cpus)
        if (cpu->holder)
            horizon = MIN(horizon, holder_horizon(cpu->holder, now));
    return horizon;
}

bool holding_has_ring(const struct holding *holding, size_t ring)
{
    return holding->cpus.items[ring].holder && holding->cpus.items[ring].is_waking;
}

bool holding_has_all_rings(const struct holding *holding)
{
    size_t ring = 0;
    while (ring < holding->cpus.count && holding_has_ring(holding, ring))
        ring++;
    return ring == holding->cpus.count;
}
