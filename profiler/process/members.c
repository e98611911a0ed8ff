#include "process/members.h"

#include <fts.h>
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

void members_list(const char *cgroup, struct map *pids)
{
    if (!cgroup) {
        CLEANUP(id_list_deinit) id_list all = procfs_list(0, "");
        vector_for_each (pid, &all)
            map_put(pids, *pid, 1);
        return;
    }
    char *roots[] = {(char *)cgroup, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));)
        if (!strcmp(entry->fts_name, "cgroup.procs"))
            add_listed(entry->fts_path, pids);
    fts_close(tree);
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
