#include "profile/import/import.h"

#include <sys/stat.h>

#include "base/text.h"
#include "profile/import/foreign.h"
#include "profile/import/perf_line.h"

enum {
    // Enough to find a recording's second block when its first is damaged.
    HEAD_SIZE = 1 << 20,
};

enum text_kind {
    TEXT_FOREIGN,
    TEXT_FOLDED,
    TEXT_PERF_SCRIPT,
};

void import_init(struct import *import, struct profile *profile, const struct read_request *request,
                 void (*warn)(const char *format, ...))
{
    *import = (struct import){.profile = profile, .request = request, .warn = warn};
    folded_parser_init(&import->folded, profile, warn);
}

void import_deinit(struct import *import)
{
    folded_parser_deinit(&import->folded);
}

// The next line that is neither blank nor a comment, or "".
static const char *take_telling_line(char **text, const char *endings)
{
    for (char *line; (line = strsep(text, endings));) {
        size_t length = strlen(line);
        while (length && strchr(" \t\r", line[length - 1]))
            line[--length] = '\0';
        if (length && line[strspn(line, " \t")] != '#' && !strstr(line, "PERF_RECORD_"))
            return line;
    }
    return "";
}

static bool is_chain_frame(const char *line, bool follows_header)
{
    struct perf_frame frame;
    return !folded_line_has_count(line) && perf_line_frame(line, &frame) &&
           (follows_header || frame.is_certain || line[0] == '\t' || line[0] == ' ');
}

// Text that merely looks folded is taken as such, so that its first bad line gets reported.
static enum text_kind classify(const char *start, size_t size)
{
    if (strlen(start) < size && !strchr(start, '\n')) // a NUL in the first line
        return TEXT_FOREIGN;
    AUTO_FREE char *copy = must_duplicate(start);
    char *rest = copy;
    const char *endings = strchr(start, '\n') ? "\n" : "\r";
    const char *first = take_telling_line(&rest, endings);
    const char *second = take_telling_line(&rest, endings);

    struct perf_header header = perf_line_header(first);
    if (is_chain_frame(first, false) ||
        is_chain_frame(second, header.has_ids && !strchr(first, ';')))
        return TEXT_PERF_SCRIPT;
    // A tracepoint's line can end in a number, and a function's name can hold what looks like a
    // time.
    bool is_tracepoint = header.has_time && header.event.length && !strchr(first, ';');
    if (!*first || (folded_line_has_count(first) && !is_tracepoint))
        return TEXT_FOLDED;
    if (header.has_time || header.frame)
        return TEXT_PERF_SCRIPT;
    bool is_markup = strchr("<{", start[0]) && !folded_line_has_count(second);
    bool has_stack = strchr(first, ';') || folded_line_has_count(second);
    return has_stack && !is_markup && !text_starts_with(start, "#!") ? TEXT_FOLDED : TEXT_FOREIGN;
}

static bool refuse_single(const char *name, struct error *error)
{
    error_set(error, "%s holds only one profile", name);
    return error_suggest(error, FOLDED_DIFFERENTIAL_FIX);
}

static bool read_text(struct import *import, struct buffer *head, gzFile source, const char *name,
                      struct error *error)
{
    CLEANUP(lines_deinit) struct lines lines;
    if (!lines_init(&lines, head, source, name, error))
        return false;
    size_t size;
    const char *start = lines_peek(&lines, &size);
    if (!gzdirect(source) && !foreign_check_inflated(start, size, name, error))
        return false;
    enum text_kind kind = classify(start, size);
    if (kind == TEXT_FOREIGN)
        return foreign_explain(start, size, name, error);

    struct profile *profile = import->profile;
    const struct read_request *request = import->request;
    if (request->time_slices == 1 && !profile->samples.count)
        profile_coarsen(profile, PROFILE_TIMELESS);
    if (kind == TEXT_PERF_SCRIPT && request->second_side)
        return refuse_single(name, error);
    if (kind == TEXT_PERF_SCRIPT)
        return perf_script_read(profile, &lines, request, import->shorten, error);
    if (request->from || request->to) {
        error_set(error, "%s is folded text, which has no times for --from and --to", name);
        return error_suggest(error, "give a recording, or leave those options out");
    }
    return folded_parser_add(&import->folded, &lines, request, import->shorten, error);
}

// Without `bytes`, it reads the file in place.
static bool read_recording(struct import *import, const struct buffer *bytes, int descriptor,
                           const char *name, struct error *error)
{
    struct profile *profile = import->profile;
    struct profile_info before = profile->info;
    if (!(bytes ? recording_read(profile, bytes->bytes, bytes->size, name, import->request, error)
                : recording_read_file(profile, descriptor, name, import->request, error)))
        return false;
    if (profile->info.cut_recordings > before.cut_recordings)
        import->warn("the run in %s was cut off; reading what is intact", name);
    if (profile->info.growing_recordings > before.growing_recordings)
        import->warn("%s holds the start of a run that was still being recorded", name);
    if (profile->info.damaged_blocks > before.damaged_blocks)
        import->warn("%s is damaged; reading what is intact", name);
    return true;
}

static bool read_rest(gzFile source, uint64_t file_size, struct buffer *bytes, const char *name,
                      struct error *error)
{
    if (file_size <= IMPORT_MAX_SIZE &&
        !source_read(source, IMPORT_MAX_SIZE + 1 - bytes->size, bytes, name, error))
        return false;
    if (file_size <= IMPORT_MAX_SIZE && bytes->size <= IMPORT_MAX_SIZE)
        return true;
    error_set(error, "%s is past the limit of %s", name, text_size(IMPORT_MAX_SIZE).text);
    return error_suggest(error, "give a recording as a file without gzip, or text without zstd");
}

static bool read_any(struct import *import, int descriptor, const char *name, struct error *error)
{
    struct stat file;
    bool is_file = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) &&
                   lseek(descriptor, 0, SEEK_CUR) == 0;
    CLEANUP(source_close) gzFile source = source_open(descriptor, name, error);
    CLEANUP(buffer_deinit) struct buffer head = {0};
    if (!source || !source_read(source, HEAD_SIZE, &head, name, error))
        return false;
    import->was_empty = !head.size;
    if (import->was_empty)
        return true;
    bool is_recording = recording_detect(head.bytes, head.size);
    if (is_recording && import->request->second_side)
        return refuse_single(name, error);
    if (is_recording && is_file && gzdirect(source))
        return read_recording(import, NULL, descriptor, name, error);
    if ((is_recording || lines_are_compressed(&head)) &&
        !read_rest(source, is_file ? file.st_size : 0, &head, name, error))
        return false;
    return is_recording ? read_recording(import, &head, -1, name, error)
                        : read_text(import, &head, source, name, error);
}

static bool has_label(const struct profile *profile, struct profile_label wanted)
{
    vector_for_each (label, &profile->labels)
        if (label->key == wanted.key && label->value == wanted.value)
            return true;
    return false;
}

// An input's labels and host go with its threads. The profile keeps those that all inputs share.
bool import_read(struct import *import, int descriptor, const char *name, struct error *error)
{
    struct profile *profile = import->profile;
    struct profile_info *info = &profile->info;
    uint32_t first_thread = profile->threads.count;
    uint32_t host = info->host, architecture = info->architecture;
    __typeof__(profile->labels) shared = profile->labels;
    memset(&profile->labels, 0, sizeof profile->labels);
    info->host = info->architecture = 0;

    bool is_read = read_any(import, descriptor, name, error);
    uint32_t labels = profile_add_bytes(profile, profile->labels.items,
                                        profile->labels.count * sizeof *profile->labels.items);
    for (uint32_t thread = first_thread; thread < profile->threads.count; thread++) {
        if (profile->threads.items[thread].host || profile->threads.items[thread].labels)
            continue; // the input is itself a merge, and knows better
        profile->threads.items[thread].labels = labels;
        profile->threads.items[thread].host = info->host;
    }

    if (import->inputs++) {
        size_t kept = 0;
        vector_for_each (label, &shared)
            if (has_label(profile, *label))
                shared.items[kept++] = *label;
        profile->labels.count = 0;
        for (size_t i = 0; i < kept; i++)
            vector_push(&profile->labels, shared.items[i]);
        info->host = info->host == host ? host : 0;
        info->architecture = info->architecture == architecture ? architecture : 0;
    }
    vector_deinit(&shared);
    return is_read;
}

void import_finish(struct import *import)
{
    folded_parser_finish(&import->folded);
}
