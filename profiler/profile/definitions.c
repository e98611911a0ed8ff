#include "profile/definitions.h"

struct naming {
    uint64_t time;
    uint32_t place, code;
    uint32_t frame; // in the profile, once it is there
};

struct defined_frame {
    uint64_t address;
    uint32_t object, kind, tier;
    VECTOR(struct naming) namings; // in order of time
};

struct defined_stack {
    uint32_t caller, frame; // indexes
    uint32_t stack;         // in the profile, once it is there, unless its names change with time
    uint32_t depth : 31, is_damaged : 1;
};

void definitions_init(struct definitions *definitions, struct profile *profile)
{
    *definitions = (struct definitions){.profile = profile};
    // Frame 0 stands in for those that were lost, and stack 0 is the empty one.
    vector_resize(&definitions->frames, 1);
    vector_resize(&definitions->stacks, 1);
}

void definitions_deinit(struct definitions *definitions)
{
    struct translation *all[] = {&definitions->strings,       &definitions->objects,
                                 &definitions->functions,     &definitions->places,
                                 &definitions->codes,         &definitions->threads,
                                 &definitions->frame_indexes, &definitions->stack_indexes};
    array_for_each (translation, all) {
        vector_deinit(&(*translation)->dense);
        map_deinit(&(*translation)->sparse);
    }
    vector_for_each (frame, &definitions->frames)
        vector_deinit(&frame->namings);
    vector_deinit(&definitions->frames);
    vector_deinit(&definitions->stacks);
    vector_deinit(&definitions->path);
}

static void define(struct translation *translation, uint64_t id, uint32_t number)
{
    if (id == translation->dense.count + 1)
        vector_push(&translation->dense, number);
    else if (id && id <= translation->dense.count)
        translation->dense.items[id - 1] = number;
    else if (id && number)
        map_put(&translation->sparse, id, number);
}

static uint32_t translate(const struct translation *translation, uint64_t id)
{
    return id - 1 < translation->dense.count ? translation->dense.items[id - 1]
                                             : map_get(&translation->sparse, id);
}

static uint32_t take_string(struct definitions *definitions, struct cursor *body)
{
    struct cursor text = record_take_bytes(body);
    return profile_add_text(definitions->profile, (const char *)text.next, text.left);
}

static void read_field(struct definitions *definitions, struct cursor *body, bool is_text)
{
    const char *key = profile_string(definitions->profile, take_string(definitions, body));
    for (const struct record_field *field = record_fields; field->key; field++) {
        if (strcmp(field->key, key) != 0 || is_text != (field->kind == FIELD_TEXT))
            continue;
        if (is_text)
            *record_field_text(&definitions->info, field) = take_string(definitions, body);
        else
            *record_field_number(&definitions->info, field) = cursor_varint(body);
    }
}

static void read_code(struct definitions *definitions, struct cursor *body)
{
    uint64_t id = cursor_varint(body);
    struct profile_code code = {.object = translate(&definitions->objects, cursor_varint(body))};
    code.address = cursor_varint(body);
    struct cursor bytes = record_take_bytes(body);
    code.bytes = profile_add_bytes(definitions->profile, bytes.next, bytes.left);
    if (code.bytes)
        define(&definitions->codes, id, profile_add_code(definitions->profile, code));
}

static void read_origin(struct definitions *definitions, struct cursor *body)
{
    uint32_t thread = translate(&definitions->threads, cursor_varint(body));
    uint32_t host = translate(&definitions->strings, cursor_varint(body));
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    while (body->left) {
        struct profile_label label = {.key = translate(&definitions->strings, cursor_varint(body))};
        label.value = translate(&definitions->strings, cursor_varint(body));
        buffer_append(&labels, &label, sizeof label);
    }
    struct profile *profile = definitions->profile;
    if (thread) {
        profile->threads.items[thread].host = host;
        profile->threads.items[thread].labels =
            profile_add_bytes(profile, labels.bytes, labels.size);
    }
}

static void read_object(struct definitions *definitions, const uint64_t *row)
{
    struct profile_object object = {
        .kind = row[1] <= PROFILE_KERNEL ? row[1] : PROFILE_NATIVE,
        .path = translate(&definitions->strings, row[2]),
        .build_id = translate(&definitions->strings, row[3]),
        .serial = row[4],
    };
    define(&definitions->objects, row[0], profile_add_object(definitions->profile, object));
}

static void read_function(struct definitions *definitions, const uint64_t *row)
{
    struct profile_function function = {
        .object = translate(&definitions->objects, row[1]),
        .name = translate(&definitions->strings, row[2]),
        .whole_name = translate(&definitions->strings, row[3]),
        .start = row[4],
        .size = row[5],
        .is_unnamed = row[6] & 1,
    };
    if (function.name)
        define(&definitions->functions, row[0],
               profile_add_function(definitions->profile, function));
}

static void read_place(struct definitions *definitions, const uint64_t *row)
{
    struct profile_place place = {
        .function = translate(&definitions->functions, row[1]),
        .file = translate(&definitions->strings, row[2]),
        .line = row[3],
        .caller = translate(&definitions->places, row[4]),
    };
    // Without its caller, an inlined function would be mistaken for the one that holds it.
    if (place.function && (place.caller || !row[4]))
        define(&definitions->places, row[0], profile_add_place(definitions->profile, place));
}

static void read_frame(struct definitions *definitions, const uint64_t *row)
{
    define(&definitions->frame_indexes, row[0], definitions->frames.count);
    vector_push(&definitions->frames, (struct defined_frame){
                                          .object = translate(&definitions->objects, row[1]),
                                          .address = row[2],
                                          .kind = row[3] <= PROFILE_FRAME_SCRIPT ? row[3] : 0,
                                          .tier = translate(&definitions->strings, row[4]),
                                      });
}

static void read_naming(struct definitions *definitions, const uint64_t *row)
{
    uint32_t index = translate(&definitions->frame_indexes, row[0]);
    if (!index)
        return;
    struct defined_frame *frame = &definitions->frames.items[index];
    while (frame->namings.count && vector_last(&frame->namings).time >= row[1])
        frame->namings.count--;
    if (!frame->namings.capacity) // most frames have one name, so spare them the usual headroom
        frame->namings.items = must_allocate(++frame->namings.capacity, sizeof(struct naming));
    vector_push(&frame->namings, (struct naming){
                                     .time = row[1],
                                     .place = translate(&definitions->places, row[2]),
                                     .code = translate(&definitions->codes, row[3]),
                                 });
}

static void read_stack(struct definitions *definitions, const uint64_t *row)
{
    uint32_t caller = translate(&definitions->stack_indexes, row[1]);
    if (definitions->stacks.items[caller].depth == PROFILE_MAX_DEPTH)
        caller = 0;
    const struct defined_stack *outer = &definitions->stacks.items[caller];
    define(&definitions->stack_indexes, row[0], definitions->stacks.count);
    vector_push(&definitions->stacks, (struct defined_stack){
                                          .caller = caller,
                                          .frame = translate(&definitions->frame_indexes, row[2]),
                                          .depth = outer->depth + 1,
                                          .is_damaged = outer->is_damaged || (row[1] && !caller),
                                      });
}

static void read_thread(struct definitions *definitions, const uint64_t *row)
{
    struct profile_thread thread = {
        .pid = row[1],
        .tid = row[2],
        .process_name = translate(&definitions->strings, row[3]),
        .name = translate(&definitions->strings, row[4]),
    };
    uint32_t known = translate(&definitions->threads, row[0]);
    if (known)
        definitions->profile->threads.items[known] = thread;
    else
        define(&definitions->threads, row[0], profile_add_thread(definitions->profile, thread));
}

static void (*const row_readers[])(struct definitions *, const uint64_t *) = {
    [RECORD_OBJECTS] = read_object, [RECORD_FUNCTIONS] = read_function,
    [RECORD_PLACES] = read_place,   [RECORD_FRAMES] = read_frame,
    [RECORD_NAMINGS] = read_naming, [RECORD_STACKS] = read_stack,
    [RECORD_THREADS] = read_thread,
};

bool definitions_read(struct definitions *definitions, uint64_t tag, struct cursor body)
{
    if (tag < ARRAY_LENGTH(row_readers) && row_readers[tag]) {
        struct row_reader rows;
        for (row_reader_init(&rows, body); row_reader_next(&rows);)
            row_readers[tag](definitions, rows.row);
        return !rows.failed;
    }

    struct profile *profile = definitions->profile;
    switch (tag) {
    case RECORD_NUMBER:
    case RECORD_TEXT:
        read_field(definitions, &body, tag == RECORD_TEXT);
        break;
    case RECORD_LABEL: {
        const char *key = profile_string(profile, take_string(definitions, &body));
        profile_add_label(profile, key, profile_string(profile, take_string(definitions, &body)));
        break;
    }
    case RECORD_NOTE: {
        const char *text = profile_string(profile, take_string(definitions, &body));
        profile_add_note(profile, text, body.left && cursor_varint(&body) & 1);
        break;
    }
    case RECORD_STRINGS:
        for (uint64_t id = cursor_varint(&body); body.left; id++)
            define(&definitions->strings, id, take_string(definitions, &body));
        break;
    case RECORD_CODE:
        read_code(definitions, &body);
        break;
    case RECORD_ORIGIN:
        read_origin(definitions, &body);
        break;
    default:
        break;
    }
    return !body.failed;
}

uint32_t definitions_thread(struct definitions *definitions, uint64_t id)
{
    uint32_t thread = translate(&definitions->threads, id);
    if (!thread && !definitions->unknown_thread)
        definitions->unknown_thread =
            profile_add_thread(definitions->profile, (struct profile_thread){0});
    return thread ? thread : definitions->unknown_thread;
}

// A frame's first naming also covers all earlier times.
static uint32_t frame_at(struct profile *profile, struct defined_frame *frame, uint64_t time)
{
    if (!frame->namings.count)
        vector_resize(&frame->namings, 1);
    size_t low = 0, high = frame->namings.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(frame->namings.items[middle].time <= time ? &low : &high) = middle;
    }

    struct naming *naming = &frame->namings.items[low];
    if (!naming->place)
        naming->place = profile_add_nameless_place(profile, frame->object, frame->address, 0);
    if (!naming->frame)
        naming->frame = profile_add_frame(profile, (struct profile_frame){
                                                       .address = frame->address,
                                                       .object = frame->object,
                                                       .place = naming->place,
                                                       .code = naming->code,
                                                       .kind = frame->kind,
                                                       .tier = frame->tier,
                                                   });
    return naming->frame;
}

uint32_t definitions_stack(struct definitions *definitions, uint64_t id, uint64_t time,
                           bool *is_damaged)
{
    struct defined_stack *stacks = definitions->stacks.items;
    uint32_t index = translate(&definitions->stack_indexes, id);
    *is_damaged = stacks[index].is_damaged || (id && !index);

    for (; index && !stacks[index].stack; index = stacks[index].caller)
        vector_push(&definitions->path, index);
    uint32_t stack = stacks[index].stack;
    bool is_timeless = true;
    while (definitions->path.count) {
        struct defined_stack *next = &stacks[definitions->path.items[--definitions->path.count]];
        struct defined_frame *frame = &definitions->frames.items[next->frame];
        stack = profile_add_stack(definitions->profile, stack,
                                  frame_at(definitions->profile, frame, time));
        is_timeless &= frame->namings.count == 1;
        if (is_timeless)
            next->stack = stack;
    }
    return stack;
}
