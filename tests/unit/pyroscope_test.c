// Made-up profiles become requests that keep within Pyroscope's limits, and lose no sample.

#include <zlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "profile/record.h"
#include "push/pyroscope.h"
#include "testing.h"

struct received {
    uint64_t samples, requests, profiles, last_time;
    struct buffer series; // "NAME=VALUE ... SAMPLES\n" for each profile
};

// Returns the field's number, and gives its value in `bytes` or `number`.
static uint64_t take_field(struct cursor *message, struct cursor *bytes, uint64_t *number)
{
    uint64_t key = cursor_varint(message);
    *bytes = key & 7 ? record_take_bytes(message) : (struct cursor){0};
    *number = key & 7 ? 0 : cursor_varint(message);
    assert_false(message->failed);
    return key >> 3;
}

static struct cursor find_field(struct cursor message, uint64_t field)
{
    struct cursor bytes;
    while (take_field(&message, &bytes, &(uint64_t){0}) != field)
        ;
    return bytes;
}

// Returns its uncompressed size.
static size_t receive_profile(struct received *received, struct cursor gzip)
{
    static uint8_t plain[4 << 20];
    z_stream zlib = {.next_in = (uint8_t *)gzip.next,
                     .avail_in = gzip.left,
                     .next_out = plain,
                     .avail_out = sizeof plain};
    assert_int_equal(inflateInit2(&zlib, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&zlib, Z_FINISH), Z_STREAM_END);
    size_t size = zlib.total_out;
    inflateEnd(&zlib);
    uint64_t stacks = 0, samples = 0, number;
    for (struct cursor profile = cursor_over(plain, size), bytes; profile.left;) {
        uint64_t field = take_field(&profile, &bytes, &number);
        if (field == 2) {
            struct cursor values = find_field(bytes, 2);
            samples += cursor_varint(&values);
            stacks++;
        } else if (field == 9) {
            received->last_time = number;
        }
    }
    assert_in_range(stacks, 1, 16000);
    buffer_append_format(&received->series, "%d\n", (int)samples);
    received->samples += samples;
    received->profiles++;
    return size;
}

static void receive(void *context, struct pyroscope_request request)
{
    struct received *received = context;
    uint64_t before = received->samples, size = 0, number;
    for (struct cursor body = cursor_over(request.body.bytes, request.body.size), series, part;
         body.left;) {
        assert_int_equal(take_field(&body, &series, &number), 1);
        while (take_field(&series, &part, &number) == 1) {
            struct cursor name = find_field(part, 1), value = find_field(part, 2);
            buffer_append_format(&received->series, "%.*s=%.*s ", (int)name.left, name.next,
                                 (int)value.left, value.next);
        }
        size += receive_profile(received, find_field(part, 1));
    }
    assert_in_range(size, 1, 1 << 20);
    assert_int_equal(request.samples, received->samples - before);
    received->requests++;
    buffer_deinit(&request.body);
}

static void init_profile(struct profile *profile)
{
    profile_init(profile);
    profile->info = (struct profile_info){.event = profile_add_string(profile, "cpu-clock"),
                                          .start_time = SECOND,
                                          .period = MILLISECOND};
}

// `key` may be null.
static uint32_t add_thread(struct profile *profile, const char *process, const char *key,
                           const char *value)
{
    struct profile_label label = {profile_add_string(profile, key),
                                  profile_add_string(profile, value)};
    return profile_add_thread(
        profile, (struct profile_thread){
                     .pid = profile->threads.count,
                     .process_name = profile_add_string(profile, process),
                     .labels = key ? profile_add_bytes(profile, &label, sizeof label) : 0});
}

static void add_sample(struct profile *profile, uint32_t thread, uint32_t caller, const char *name)
{
    struct profile_function function = {.name = profile_add_string(profile, name)};
    struct profile_place place = {.function = profile_add_function(profile, function)};
    struct profile_frame frame = {.place = profile_add_place(profile, place)};
    uint32_t stack = profile_add_stack(profile, caller, profile_add_frame(profile, frame));
    profile_add_sample(profile, (struct profile_sample){
                                    .thread = thread, .stack = stack, .count = 2, .weight = 2});
}

TEST(makes_a_series_of_each_set_of_labels)
{
    CLEANUP(profile_deinit) struct profile profile;
    init_profile(&profile);
    struct received received = {0};
    pyroscope_encode(&profile, receive, &received);
    assert_int_equal(received.requests, 0);

    add_sample(&profile, add_thread(&profile, "kworker/0:1", NULL, NULL), 0, "f");
    add_sample(&profile, add_thread(&profile, "java", "systemd_unit", "shop.service"), 0, "f");
    add_sample(&profile, add_thread(&profile, "node", "container_id", "0123456789abcd"), 0, "f");
    add_sample(&profile, add_thread(&profile, "kworker/1:0", NULL, NULL), 0, "g");
    pyroscope_encode(&profile, receive, &received);
    assert_int_equal(received.requests, 1);
    assert_string_equal(
        buffer_text(&received.series),
        "__name__=process_cpu service_name=kworker process=kworker 4\n"
        "__name__=process_cpu systemd_unit=shop.service service_name=shop process=java 2\n"
        "__name__=process_cpu container_id=0123456789abcd service_name=0123456789ab process=node "
        "2\n");
    buffer_deinit(&received.series);
}

TEST(cuts_a_long_value_between_characters)
{
    CLEANUP(profile_deinit) struct profile profile;
    init_profile(&profile);
    AUTO_FREE char *path = must_format("%02047d\u00e9", 1);
    add_sample(&profile, add_thread(&profile, "app", "cgroup", path), 0, "f");
    struct received received = {0};
    pyroscope_encode(&profile, receive, &received);
    assert_non_null(strstr(buffer_text(&received.series), "01 service_name=app"));
    buffer_deinit(&received.series);
}

static void check_split(unsigned stacks, unsigned names, int name_length)
{
    CLEANUP(profile_deinit) struct profile profile;
    init_profile(&profile);
    uint32_t thread = add_thread(&profile, "app", NULL, NULL);
    for (unsigned i = 0; i < stacks; i++) {
        AUTO_FREE char *name = must_format("%0*u", name_length, i % names);
        add_sample(&profile, thread, i / names, name);
    }
    struct received received = {0};
    pyroscope_encode(&profile, receive, &received);
    assert_int_equal(received.samples, 2 * stacks);
    assert_in_range(received.profiles, 3, 8);
    assert_int_equal(received.last_time, SECOND + (received.profiles - 1) * MILLISECOND);
    assert_int_equal(profile.samples.count, stacks);
    assert_int_equal(profile.info.start_time, SECOND);
    buffer_deinit(&received.series);
}

TEST(splits_a_profile_with_too_many_stacks)
{
    check_split(33000, 200, 1);
}

TEST(splits_a_profile_that_is_too_large)
{
    check_split(1000, 1000, 4500);
}

TEST(refuses_the_labels_that_the_store_would)
{
    struct error error;
    AUTO_FREE char *longest = must_format("a=%02048d", 0);
    AUTO_FREE char *too_long = must_format("a=%02049d", 0);
    assert_true(pyroscope_check_labels((const char *[]){longest, "ab=c=d", "_9=x"}, 3, &error));
    const char *wrong[] = {"9a=x", "a.b=x", "__name__=x", "a=", too_long};
    array_for_each (label, wrong)
        assert_false(pyroscope_check_labels(label, 1, &error));
    assert_false(pyroscope_check_labels((const char *[]){"a=1", "a=2"}, 2, &error));

    char texts[23][4];
    const char *many[ARRAY_LENGTH(texts)];
    for (size_t i = 0; i < ARRAY_LENGTH(many); i++)
        many[i] = memcpy(texts[i], (char[]){'a' + i, '=', 'x', 0}, sizeof *texts);
    assert_true(pyroscope_check_labels(many, 22, &error));
    assert_false(pyroscope_check_labels(many, 23, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(makes_a_series_of_each_set_of_labels),
        cmocka_unit_test(cuts_a_long_value_between_characters),
        cmocka_unit_test(splits_a_profile_with_too_many_stacks),
        cmocka_unit_test(splits_a_profile_that_is_too_large),
        cmocka_unit_test(refuses_the_labels_that_the_store_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
