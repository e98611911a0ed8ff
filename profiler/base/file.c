#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/compat.h"

enum {
    READ_SIZE = 64 << 10,
};

bool file_read_rest(int descriptor, size_t limit, struct buffer *out)
{
    while (out->size <= limit) {
        uint8_t *room = buffer_reserve(out, READ_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, room, READ_SIZE));
        if (got <= 0)
            return got == 0;
        out->size += got;
    }
    errno = EFBIG;
    return false;
}

bool file_read_at(int directory, const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && file_read_rest(descriptor, limit, out);
}

long file_read_number(const char *path, long otherwise)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    long number;
    return stream && fscanf(stream, "%ld", &number) == 1 ? number : otherwise;
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *rest = (const uint8_t *)bytes + done;
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, rest, size - done));
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

int file_create_in_memory(const char *name, const void *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create(name, MFD_CLOEXEC);
    bool is_written = descriptor >= 0 && file_write_all(descriptor, bytes, size);
    return is_written ? take_descriptor(&descriptor) : -1;
}
