#include "record/jit_frames.h"

#include <sys/param.h>

#include "jit/timeline.h"

struct jit_frames {
    struct jit_timeline timeline;
    const struct jit_frames_output *output;
};

static uint32_t keep_code(void *context, uint32_t frame, uint64_t address, const void *bytes,
                          size_t size)
{
    struct profile *profile = ((struct jit_frames *)context)->output->profile;
    struct profile_code code = {address, profile_add_bytes(profile, bytes, size),
                                profile->frames.items[frame].object};
    return profile_add_code(profile, code);
}

static uint32_t add_place(struct profile *profile, const struct profile_frame *frame,
                          const struct jitmap_function *function)
{
    struct profile_function named = {
        .start = function->start,
        .size = function->size,
        .name = profile_add_string(profile, function->name),
        .object = frame->object,
    };
    struct profile_place place = {.function = profile_add_function(profile, named)};
    const char *file;
    if (jitmap_find_line(function, frame->address, &file, &place.line))
        place.file = profile_add_string(profile, file);
    return profile_add_place(profile, place);
}

static void name_frame(void *context, uint32_t frame, uint64_t time,
                       const struct jitmap_function *function, uint32_t code)
{
    const struct jit_frames_output *output = ((struct jit_frames *)context)->output;
    struct profile *profile = output->profile;
    uint32_t place = function ? add_place(profile, &profile->frames.items[frame], function) : 0;
    journal_name_frame(output->journal, frame, time - MIN(output->start_time, time), place, code);
}

struct jit_frames *jit_frames_create(struct jit_names *names,
                                     const struct jit_frames_output *output)
{
    struct jit_frames *frames = must_allocate(1, sizeof *frames);
    *frames = (struct jit_frames){{names, .output = {keep_code, name_frame, frames}}, output};
    return frames;
}

void jit_frames_destroy(struct jit_frames *frames)
{
    jit_timeline_deinit(&frames->timeline);
    free(frames);
}

bool jit_frames_note(struct jit_frames *frames, uint32_t frame, bool wants_code,
                     uint64_t mapping_time, uint64_t time)
{
    uint64_t address = frames->output->profile->frames.items[frame].address;
    return jit_timeline_note(&frames->timeline, frame, address,
                             wants_code && frames->output->keeps_code, mapping_time, time);
}

void jit_frames_revise(struct jit_frames *frames, uint64_t now)
{
    jit_timeline_revise(&frames->timeline, now);
}
