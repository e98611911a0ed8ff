#include "text_profiles.h"

#include <sys/mman.h>

#include "base/file.h"
#include "testing.h"

char text_profile_warning[512];

static void keep_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text_profile_warning, sizeof text_profile_warning, format, arguments);
    va_end(arguments);
}

static bool read_bytes(struct import *import, const void *bytes, size_t size, struct error *error)
{
    AUTO_CLOSE int descriptor = memfd_create("input", MFD_CLOEXEC);
    assert_true(file_write_all(descriptor, bytes, size));
    lseek(descriptor, 0, SEEK_SET);
    text_profile_warning[0] = '\0';
    return import_read(import, descriptor, "input", error);
}

bool text_profile_import(struct profile *profile, const char *const *texts,
                         const struct read_request *request, struct error *error)
{
    static const struct read_request everything;
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, request ? request : &everything, keep_warning);
    for (; *texts; texts++)
        if (!read_bytes(&import, *texts, strlen(*texts), error))
            return false;
    import_finish(&import);
    return true;
}

bool text_profile_import_bytes(struct profile *profile, const void *bytes, size_t size,
                               struct error *error)
{
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, &(struct read_request){0}, keep_warning);
    return read_bytes(&import, bytes, size, error);
}

void text_profile_init(struct profile *profile, const char *text)
{
    profile_init(profile);
    struct error error;
    if (!text_profile_import(profile, (const char *[]){text, NULL}, NULL, &error))
        fail_msg("%s", error.message);
}

char *text_profile_write(struct profile *profile, const char *format, size_t *size)
{
    char *text;
    size_t unused;
    FILE *stream = open_memstream(&text, size ? size : &unused);
    format_choose(format, "", &(struct error){0})
        ->write(profile, &(struct view_options){0}, stream);
    fclose(stream);
    return text;
}

void assert_folded(struct profile *profile, const char *expected)
{
    AUTO_FREE char *text = text_profile_write(profile, "folded", NULL);
    assert_string_equal(text, expected);
}

void assert_reads_as(const char *text, const char *expected)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, text);
    assert_folded(&profile, expected);
}

void assert_refused(const char *text, const char *message)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct error error;
    assert_false(text_profile_import_bytes(&profile, text, strlen(text), &error));
    if (!strstr(error.message, message))
        fail_msg("'%s' lacks '%s'", error.message, message);
}
