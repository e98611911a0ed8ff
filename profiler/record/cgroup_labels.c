#include "record/cgroup_labels.h"

void cgroup_labels_deinit(struct cgroup_labels *labels)
{
    cgroup_tree_deinit(&labels->tree);
    map_deinit(&labels->by_id);
    map_deinit(&labels->by_process);
}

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

static uint32_t add_labels(struct profile *profile, const struct cgroup *cgroup)
{
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    vector_for_each (given, &profile->labels)
        buffer_append(&labels, given, sizeof *given);
    add_label(&labels, profile, "cgroup", cgroup->path);
    add_label(&labels, profile, "systemd_unit", cgroup->unit);
    add_label(&labels, profile, "container_id", cgroup->container);
    add_label(&labels, profile, "pod_uid", cgroup->pod);
    return cgroup->path ? profile_add_bytes(profile, labels.bytes, labels.size) : 0;
}

// By now its process may have been moved, or have exited, so /proc is believed only if the sample's
// id cannot be found.
uint32_t cgroup_labels_of(struct cgroup_labels *labels, const struct thread *thread,
                          struct profile *profile)
{
    uint64_t id = thread->cgroup, process = thread->process->serial;
    uint64_t known = id ? map_get(&labels->by_id, id) : map_get(&labels->by_process, process);
    if (known)
        return known - 1;
    CLEANUP(cgroup_deinit) struct cgroup cgroup;
    cgroup_init(&cgroup, thread->process);
    bool is_exact = id && cgroup_tree_correct(&labels->tree, id, &cgroup);
    uint32_t added = add_labels(profile, &cgroup);
    if (is_exact)
        map_put(&labels->by_id, id, added + 1);
    else if (!id)
        map_put(&labels->by_process, process, added + 1);
    return added;
}
