#include "jitdump_writer.h"

#include <elf.h>
#include <string.h>

void jitdump_write_header(struct buffer *out, uint64_t flags)
{
    uint32_t header[10] = {0x4a695444, 1, sizeof header, EM_X86_64, [8] = flags};
    buffer_append(out, header, sizeof header);
}

void jitdump_write_record(struct buffer *out, uint32_t kind, uint64_t time, const void *body,
                          size_t size)
{
    uint64_t header[2] = {kind | (sizeof header + size) << 32, time};
    buffer_append(out, header, sizeof header);
    buffer_append(out, body, size);
}

void jitdump_write_load(struct buffer *out, uint64_t time, uint64_t start, uint64_t size,
                        const char *name)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    uint64_t fields[5] = {0, start, start, size};
    buffer_append(&body, fields, sizeof fields);
    buffer_append(&body, name, strlen(name) + 1);
    memset(buffer_reserve(&body, size), JITDUMP_CODE_BYTE, size);
    jitdump_write_record(out, JITDUMP_LOAD, time, body.bytes, body.size + size);
}
