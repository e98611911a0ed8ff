#include "sample/pmu.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <string.h>

#include "base/file.h"

enum {
    MAX_LIST_SIZE = 64 << 10,
    PMU_TYPE_SHIFT = 32,
};

// The file holds a list such as "0-7,16".
static bool lists_cpu(const char *path, int cpu)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    file_read_at(AT_FDCWD, path, MAX_LIST_SIZE, &list);
    for (char *rest = buffer_text(&list); rest;) {
        int first, last, found = sscanf(strsep(&rest, ","), "%d-%d", &first, &last);
        if (found > 0 && cpu >= first && cpu <= (found == 2 ? last : first))
            return true;
    }
    return false;
}

// Only the PMUs of cores have a file called `cpus`.
uint64_t pmu_config_for(const char *directory, int cpu)
{
    AUTO_FREE char *pattern = must_format("%s/*/cpus", directory);
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; found.gl_pathc > 1 && i < found.gl_pathc; i++) {
        if (lists_cpu(found.gl_pathv[i], cpu)) {
            AUTO_FREE char *type = must_format("%s/type", dirname(found.gl_pathv[i]));
            return (uint64_t)file_read_number(type, 0) << PMU_TYPE_SHIFT;
        }
    }
    return 0;
}
