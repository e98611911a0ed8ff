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

// Returns whether they are from the process's own cgroup file.
static bool read_labels(const struct process *process, struct profile *profile, uint32_t *bytes)
{
    CLEANUP(cgroup_deinit) struct cgroup cgroup;
    bool is_own = cgroup_init(&cgroup, process);
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    vector_for_each (given, &profile->labels)
        buffer_append(&labels, given, sizeof *given);
    add_label(&labels, profile, "cgroup", cgroup.path);
    add_label(&labels, profile, "systemd_unit", cgroup.unit);
    add_label(&labels, profile, "container_id", cgroup.container);
    add_label(&labels, profile, "pod_uid", cgroup.pod);
    *bytes = cgroup.path ? profile_add_bytes(profile, labels.bytes, labels.size) : 0;
    return is_own;
}

// `known` is keyed by a process's serial, or by a cgroup's id with the top bit set. An entry's high
// half counts the processes that gave the labels in its low half. A process may have been moved
// since its sample, so it takes two that agree to speak for a cgroup.
uint32_t cgroup_labels_of(const struct process *process, struct profile *profile, struct map *known)
{
    uint64_t entry = map_get(known, process->serial);
    if (entry)
        return entry;
    uint64_t key = process->cgroup | UINT64_C(1) << 63;
    uint64_t shared = process->cgroup ? map_get(known, key) : 0;
    uint32_t labels = shared;
    if (shared >> 32 < 2) {
        if (read_labels(process, profile, &labels))
            map_put(known, key, map_key_pair(1 + (shared == map_key_pair(1, labels)), labels));
        else if (shared)
            labels = shared;
    }
    map_put(known, process->serial, map_key_pair(1, labels));
    return labels;
}
