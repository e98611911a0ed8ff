#include "record/cgroup_labels.h"

#include "process/cgroup.h"

// The user's label of the same name wins.
static void add_label(struct buffer *labels, struct profile *profile, const char *key,
                      const char *value)
{
    if (!value)
        return;
    struct profile_label label = {.key = profile_add_string(profile, key)};
    vector_for_each (given, &profile->labels)
        if (given->key == label.key)
            return;
    label.value = profile_add_string(profile, value);
    buffer_append(labels, &label, sizeof label);
}

uint32_t cgroup_labels_of(const struct process *process, struct profile *profile, struct map *known)
{
    uint64_t entry = map_get(known, process->serial); // one more than the labels, which may be 0
    if (entry)
        return entry - 1;
    CLEANUP(cgroup_deinit) struct cgroup cgroup;
    cgroup_init(&cgroup, process);
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    vector_for_each (given, &profile->labels)
        buffer_append(&labels, given, sizeof *given);
    add_label(&labels, profile, "cgroup", cgroup.path);
    add_label(&labels, profile, "systemd_unit", cgroup.unit);
    add_label(&labels, profile, "container_id", cgroup.container);
    add_label(&labels, profile, "pod_uid", cgroup.pod);
    uint32_t bytes = cgroup.path ? profile_add_bytes(profile, labels.bytes, labels.size) : 0;
    map_put(known, process->serial, bytes + UINT64_C(1));
    return bytes;
}
