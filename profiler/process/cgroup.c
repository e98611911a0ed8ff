#include "process/cgroup.h"

#include "base/text.h"
#include "process/procfs.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
    STATIC_POD_UID_LENGTH = 32,
};

// The path in the hierarchy that has this controller; that of cgroup2 has "". Null if there is
// none.
static char *find_path(const char *text, const char *wanted)
{
    AUTO_FREE char *copy = must_duplicate(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        for (char *controllers = strsep(&line, ":"); line && controllers;)
            if (!strcmp(strsep(&controllers, ","), wanted))
                return must_have(
                    strndup(line, strlen(line) - (text_ends_with(line, " (deleted)") ? 10 : 0)));
    }
    return NULL;
}

static void replace(char **field, const char *text, size_t length)
{
    free(*field);
    *field = must_have(strndup(text, length));
}

// A container's directory is ID, or RUNTIME-ID with or without ".scope". A pod's is podUID, or
// kubepods-CLASS-podUID.slice with underscores in the UID.
static void read_directory(struct cgroup *cgroup, const char *name)
{
    if (text_ends_with(name, ".service") || text_ends_with(name, ".scope"))
        replace(&cgroup->unit, name, strlen(name));

    const char *id = name;
    for (const char *next = name; (next = strpbrk(next, "-:"));)
        id = ++next;
    // conmon watches a container from outside it.
    if (strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH && !strstr(name, "conmon-"))
        replace(&cgroup->container, id, CONTAINER_ID_LENGTH);

    const char *pod = text_starts_with(name, "pod") ? name : strstr(name, "-pod");
    const char *uid = pod ? strchr(pod, 'd') + 1 : "";
    size_t length = strspn(uid, HEX_DIGITS "-_");
    if (length == POD_UID_LENGTH || length == STATIC_POD_UID_LENGTH) {
        replace(&cgroup->pod, uid, length);
        for (char *mark; (mark = strchr(cgroup->pod, '_'));)
            *mark = '-';
    }
}

void cgroup_init_from_text(struct cgroup *cgroup, const char *text)
{
    // Where cgroup v1 is in use, a process is at the root of the hierarchies that nobody manages.
    static const char *const controllers[] = {"perf_event", "", "name=systemd", "cpu"};
    *cgroup = (struct cgroup){0};
    array_for_each (controller, controllers) {
        AUTO_FREE char *path = find_path(text, *controller);
        if (path && (!cgroup->path || !strcmp(cgroup->path, "/")))
            replace(&cgroup->path, path, strlen(path));
    }
    AUTO_FREE char *copy = must_duplicate(cgroup->path ?: "");
    for (char *rest = copy; rest;)
        read_directory(cgroup, strsep(&rest, "/"));
}

bool cgroup_init(struct cgroup *cgroup, const struct process *process)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *text = procfs_read(process->pid, "cgroup", &buffer);
    bool is_own = text;
    array_for_each (ancestor, process->ancestors) {
        if (text || *ancestor <= 1)
            break;
        text = procfs_read(*ancestor, "cgroup", &buffer);
    }
    cgroup_init_from_text(cgroup, text ?: "");
    return is_own;
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup->unit);
    free(cgroup->container);
    free(cgroup->pod);
}
