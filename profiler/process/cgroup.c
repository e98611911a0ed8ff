#include "process/cgroup.h"

#include <dirent.h>
#include <mntent.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
    STATIC_POD_UID_LENGTH = 32,
    REST_PER_SEARCH = 50, // so that those in vain take at most 2% of the time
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

static void read_directories(struct cgroup *cgroup)
{
    AUTO_FREE char *copy = must_duplicate(cgroup->path ?: "");
    for (char *rest = copy; rest;)
        read_directory(cgroup, strsep(&rest, "/"));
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
    read_directories(cgroup);
}

void cgroup_init(struct cgroup *cgroup, const struct process *process)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *text = procfs_read(process->pid, "cgroup", &buffer);
    array_for_each (ancestor, process->ancestors) {
        if (text || *ancestor <= 1)
            break;
        text = procfs_read(*ancestor, "cgroup", &buffer);
    }
    cgroup_init_from_text(cgroup, text ?: "");
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup->unit);
    free(cgroup->container);
    free(cgroup->pod);
}

void cgroup_tree_init(struct cgroup_tree *tree)
{
    *tree = (struct cgroup_tree){0};
    AUTO_FREE char *list = must_format("%s/self/mounts", procfs_root);
    FILE *mounts = setmntent(list, "re");
    if (!mounts)
        return;
    // The controller is in cgroup2 unless a hierarchy of cgroup v1 has it.
    bool is_v1 = false;
    for (const struct mntent *mount; !is_v1 && (mount = getmntent(mounts));) {
        is_v1 = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (is_v1 || (!tree->mount && !strcmp(mount->mnt_type, "cgroup2")))
            replace(&tree->mount, mount->mnt_dir, strlen(mount->mnt_dir));
    }
    endmntent(mounts);
    struct stat root;
    if (tree->mount && (stat(tree->mount, &root) != 0 || root.st_ino != CGROUP_ROOT_ID))
        cgroup_tree_deinit(tree);
}

void cgroup_tree_deinit(struct cgroup_tree *tree)
{
    free(tree->mount);
    tree->mount = NULL;
}

// The path of the directory with that inode, below `path`; or null.
static char *search(const char *path, uint64_t id)
{
    DIR *entries = opendir(path);
    if (!entries)
        return NULL;
    char *found = NULL;
    for (const struct dirent *entry; !found && (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *inner = must_format("%s/%s", path, entry->d_name);
        found = entry->d_ino == id ? must_duplicate(inner) : search(inner, id);
    }
    closedir(entries);
    return found;
}

bool cgroup_tree_correct(struct cgroup_tree *tree, uint64_t id, struct cgroup *cgroup)
{
    if (!tree->mount)
        return false;
    AUTO_FREE char *guess = must_format("%s%s", tree->mount, cgroup->path ?: "");
    struct stat directory;
    if (stat(guess, &directory) == 0 && directory.st_ino == id)
        return true;
    uint64_t began = clock_now();
    if (began < tree->next_search)
        return false;
    AUTO_FREE char *found = search(tree->mount, id);
    if (!found) {
        tree->next_search = began + REST_PER_SEARCH * (clock_now() - began);
        return false;
    }
    cgroup_deinit(cgroup);
    *cgroup = (struct cgroup){.path = must_duplicate(found + strlen(tree->mount))};
    read_directories(cgroup);
    return true;
}
