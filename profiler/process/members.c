#include "process/members.h"

#include <fts.h>
#include <string.h>

#include "base/memory.h"

static void visit_listed(const char *path, void (*visit)(void *context, pid_t pid), void *context)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    for (pid_t pid; stream && fscanf(stream, "%d", &pid) == 1;)
        if (pid > 0)
            visit(context, pid);
}

void members_list(const char *cgroup, void (*visit)(void *context, pid_t pid), void *context)
{
    char *roots[] = {(char *)(cgroup ? cgroup : "/proc"), NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (cgroup && !strcmp(entry->fts_name, "cgroup.procs"))
            visit_listed(entry->fts_path, visit, context);
        if (!cgroup && entry->fts_level == 1 && entry->fts_info == FTS_D) {
            fts_set(tree, entry, FTS_SKIP);
            pid_t pid = strtol(entry->fts_name, NULL, 10);
            if (pid > 0)
                visit(context, pid);
        }
    }
    fts_close(tree);
}
