#include "process/members.h"

#include <dirent.h>
#include <string.h>

#include "base/memory.h"
#include "process/status.h"

static void add_listed(const char *path, struct map *pids)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    for (pid_t pid; stream && fscanf(stream, "%d", &pid) == 1;)
        if (pid > 0)
            map_put(pids, pid, 1);
}

static void add_tree(const char *cgroup, struct map *pids)
{
    DIR *directory = opendir(cgroup);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        AUTO_FREE char *path = must_format("%s/%s", cgroup, name);
        if (!strcmp(name, "cgroup.procs"))
            add_listed(path, pids);
        else if (entry->d_type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            add_tree(path, pids);
    }
    closedir(directory);
}

void members_list(const char *cgroup, struct map *pids)
{
    if (!cgroup) {
        CLEANUP(id_list_deinit) id_list all = procfs_list(0, "");
        vector_for_each (pid, &all)
            map_put(pids, *pid, 1);
        return;
    }
    add_tree(cgroup, pids);
}

void members_add_descendants(struct map *pids, uint64_t value)
{
    CLEANUP(map_deinit) struct map parents = {0};
    members_list(NULL, &parents);
    map_remove(&parents, getpid());
    map_for_each (entry, &parents)
        entry->value = (uint64_t)status_parent(entry->key) ?: UINT64_MAX;
    for (size_t before = 0; before != pids->count;) {
        before = pids->count;
        map_for_each (entry, &parents)
            if (map_get(pids, entry->value) && !map_get(pids, entry->key))
                map_put(pids, entry->key, value);
    }
}
