#include "view/source.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_access.h"
#include "base/text.h"

enum {
    MAX_FILE_SIZE = 16 << 20,
    MAX_LINE_SIZE = 500, // minified code has a whole program on one line
    TAB_STOP = 4,
};

void source_files_deinit(struct source_files *sources)
{
    vector_for_each (file, &sources->files) {
        free((*file)->name);
        free((*file)->path);
        buffer_deinit(&(*file)->text);
        vector_deinit(&(*file)->line_starts);
        free(*file);
    }
    vector_deinit(&sources->files);
    vector_deinit(&sources->directories);
}

static bool read_file(struct source_file *file, const char *path)
{
    AUTO_FREE char *absolute = realpath(path, NULL);
    AUTO_CLOSE int descriptor = absolute ? file_access_open(file_access_own(), absolute, 0) : -1;
    struct stat status;
    file->text.size = 0;
    // Files in /proc have no size, and reading one can block.
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !status.st_size ||
        !file_read_rest(descriptor, MAX_FILE_SIZE, &file->text))
        return false;
    file->path = must_duplicate(path);
    file->modified = clock_from_timespec(status.st_mtim);
    for (size_t at = 0; at < file->text.size; at++)
        if (!at || file->text.bytes[at - 1] == '\n')
            vector_push(&file->line_starts, at);
    return true;
}

static bool search(const struct source_files *sources, struct source_file *file)
{
    // Node names an ES module by its URL.
    const char *name =
        file->name + (text_starts_with(file->name, "file://") ? strlen("file://") : 0);
    if (*name == '/' && read_file(file, name))
        return true;
    for (const char *rest = name; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        vector_for_each (directory, &sources->directories) {
            AUTO_FREE char *path = must_format("%s/%s", *directory, rest);
            if (read_file(file, path))
                return true;
        }
    }
    return *name != '/' && read_file(file, name);
}

const struct source_file *source_files_find(struct source_files *sources, const char *name)
{
    vector_for_each (known, &sources->files)
        if (!strcmp((*known)->name, name))
            return *known;
    struct source_file *file = must_allocate(1, sizeof *file);
    file->name = must_duplicate(name);
    search(sources, file);
    vector_push(&sources->files, file);
    return file;
}

void source_append_line(const struct source_file *file, uint32_t line, struct buffer *out)
{
    if (!line || line > source_line_count(file))
        return;
    const uint8_t *next = file->text.bytes + file->line_starts.items[line - 1];
    const uint8_t *end = file->text.bytes + file->text.size;
    CLEANUP(buffer_deinit) struct buffer expanded = {0};
    for (; next < end && *next != '\n' && *next != '\r'; next++) {
        if (expanded.size >= MAX_LINE_SIZE && (*next & 0xc0) != 0x80) {
            buffer_append_text(&expanded, "...");
            break;
        }
        if (*next == '\t')
            buffer_append_format(&expanded, "%*s", (int)(TAB_STOP - expanded.size % TAB_STOP), "");
        else
            buffer_append_byte(&expanded, *next);
    }
    text_clean(out, buffer_text(&expanded), expanded.size);
}
