#include "profile/record.h"

#include <stddef.h>
#include <sys/param.h>

#define AT(member) offsetof(struct profile_info, member)

const struct record_field record_fields[] = {
    {"command", AT(command), FIELD_TEXT},
    {"host", AT(host), FIELD_TEXT},
    {"kernel_release", AT(kernel_release), FIELD_TEXT},
    {"architecture", AT(architecture), FIELD_TEXT},
    {"event", AT(event), FIELD_TEXT},
    {"unwind_mode", AT(unwind_mode), FIELD_TEXT},
    {"start_time", AT(start_time), FIELD_SETTING},
    {"frequency", AT(frequency), FIELD_SETTING},
    {"period", AT(period), FIELD_SETTING},
    {"stack_size", AT(stack_size), FIELD_SETTING},
    {"wall_clock", AT(is_wall_clock), FIELD_SETTING},
    {"ran_to_end", AT(ran_to_end), FIELD_SETTING},
    {"exit_status", AT(exit_status), FIELD_SETTING},
    {"excludes_kernel", AT(excludes_kernel), FIELD_SETTING},
    {"duration", AT(duration), FIELD_COUNTER},
    {"paused_time", AT(paused_time), FIELD_COUNTER},
    {"event_total", AT(event_total), FIELD_COUNTER},
    {"sampled_total", AT(sampled_total), FIELD_COUNTER},
    {"short_thread_time", AT(short_thread_time), FIELD_COUNTER},
    {"throttled_time", AT(throttled_time), FIELD_COUNTER},
    {"multiplexed_total", AT(multiplexed_total), FIELD_COUNTER},
    {"lost_samples", AT(lost_samples), FIELD_COUNTER},
    {"dropped_samples", AT(dropped_samples), FIELD_COUNTER},
    {"rejected_jit_lines", AT(rejected_jit_lines), FIELD_COUNTER},
    {"cut_recordings", AT(cut_recordings), FIELD_COUNTER},
    {"growing_recordings", AT(growing_recordings), FIELD_COUNTER},
    {"damaged_blocks", AT(damaged_blocks), FIELD_COUNTER},
    {0},
};

void record_append_bytes(struct buffer *out, const void *bytes, size_t size)
{
    buffer_append_varint(out, size);
    buffer_append(out, bytes, size);
}

struct cursor record_take_bytes(struct cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    const void *bytes = cursor_bytes(cursor, size);
    return cursor->failed ? (struct cursor){.next = (const uint8_t *)"", .failed = true}
                          : cursor_over(bytes, size);
}

void row_writer_deinit(struct row_writer *writer)
{
    array_for_each (column, writer->columns)
        buffer_deinit(column);
}

void row_writer_add(struct row_writer *writer, const uint64_t *row, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        buffer_append_signed_varint(&writer->columns[i], row[i] - writer->previous[i]);
        writer->previous[i] = row[i];
    }
    writer->width = width;
    writer->rows++;
}

void row_writer_take(struct row_writer *writer, struct buffer *body)
{
    buffer_append_varint(body, writer->rows);
    buffer_append_varint(body, writer->width);
    for (size_t i = 0; i < writer->width; i++) {
        record_append_bytes(body, writer->columns[i].bytes, writer->columns[i].size);
        writer->columns[i].size = 0;
        writer->previous[i] = 0;
    }
    writer->rows = 0;
}

void row_reader_init(struct row_reader *reader, struct cursor body)
{
    *reader = (struct row_reader){.rows_left = cursor_varint(&body)};
    uint64_t width = cursor_varint(&body);
    reader->width = MIN(width, RECORD_MAX_COLUMNS);
    for (size_t i = 0; i < reader->width; i++)
        reader->columns[i] = record_take_bytes(&body);
    reader->failed = body.failed || !width;
}

bool row_reader_next(struct row_reader *reader)
{
    if (reader->failed || !reader->rows_left)
        return false;
    reader->rows_left--;
    for (size_t i = 0; i < reader->width; i++) {
        reader->row[i] += cursor_signed_varint(&reader->columns[i]);
        reader->failed |= reader->columns[i].failed;
    }
    return !reader->failed;
}
