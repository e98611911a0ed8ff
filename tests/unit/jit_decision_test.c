// Which name a sample gets, for each kind of evidence. Times are in milliseconds.
#include "jit/decision.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "testing.h"

#define AT(milliseconds) ((milliseconds)*MILLISECOND)
#define NEVER UINT64_MAX

enum {
    LIKE_LISTED = 1,
    LIKE_NEXT = 2,
    REMAPPED = 4,
};

static const struct jitmap_function
    line = {.name = "line", .time = AT(100)},
    record = {.name = "record", .time = AT(100), .has_exact_time = true},
    next_line = {.name = "next", .time = AT(200)},
    vague_line = {.name = "vague", .time = AT(200), .uncertainty = AT(30)},
    next_record = {.name = "next", .time = AT(200), .has_exact_time = true};

static const struct row {
    const char *what;
    uint64_t time;
    const struct jitmap_function *listed, *next;
    uint64_t change;
    unsigned signs;
    const char *name;
    uint64_t until;
} rows[] = {
    {"nothing listed", AT(150), NULL, NULL, NEVER, 0, "", NEVER},
    {"the usual case", AT(150), &line, NULL, NEVER, LIKE_LISTED, "line", NEVER},
    {"a late line for this code", AT(50), &line, NULL, NEVER, LIKE_LISTED, "line", NEVER},
    {"a late line for other code", AT(50), &line, NULL, NEVER, 0, "", NEVER},
    {"patched in place", AT(150), &line, NULL, NEVER, 0, "line", NEVER},
    {"other code in new memory", AT(150), &line, NULL, NEVER, REMAPPED, "", NEVER},
    {"memory re-protected", AT(150), &line, NULL, NEVER, LIKE_LISTED | REMAPPED, "line", NEVER},
    {"a record needs no bytes", AT(150), &record, NULL, NEVER, REMAPPED, "record", NEVER},
    {"before a reuse", AT(199), &line, &next_line, AT(200), LIKE_LISTED, "line", AT(200)},
    {"before a vague reuse", AT(169), &line, &vague_line, AT(200), LIKE_LISTED, "line", AT(170)},
    {"in a vague reuse", AT(170), &line, &vague_line, AT(200), LIKE_LISTED, "", AT(200)},
    {"a record, then a vague line", AT(180), &record, &vague_line, AT(200), 0, "", AT(200)},
    {"an end, then a vague line", AT(150), &line, &vague_line, AT(160), LIKE_LISTED, "line",
     AT(160)},
    {"new code, listed late", AT(150), &line, &next_line, AT(200), LIKE_NEXT, "next", AT(200)},
    {"new code, but read too late", AT(190), &line, &next_line, AT(200), LIKE_NEXT, "line",
     AT(200)},
    {"like neither", AT(150), &line, &next_line, AT(200), 0, "line", AT(200)},
    {"a record is never late", AT(150), &line, &next_record, AT(200), LIKE_NEXT, "line", AT(200)},
};

TEST(each_row_gets_its_name)
{
    array_for_each (row, rows) {
        struct jit_evidence evidence = {
            .time = row->time,
            .read_time = row->time,
            .until = row->change,
            .listed = row->listed,
            .next = row->next,
            .matches_listed = row->signs & LIKE_LISTED,
            .matches_next = row->signs & LIKE_NEXT,
            .is_remapped = row->signs & REMAPPED,
        };
        uint64_t until;
        const struct jitmap_function *function = jit_decide(&evidence, &until);
        const char *name = function ? function->name : "";
        if (strcmp(name, row->name) != 0 || until != row->until)
            fail_msg("%s: got \"%s\" until %ju", row->what, name, (uintmax_t)until);
    }
}

static bool is_same(const char *earlier, const char *later)
{
    return jit_is_same_code((const uint8_t *)earlier, (const uint8_t *)later, strlen(earlier));
}

TEST(code_is_the_same_while_most_bytes_are)
{
    assert_true(is_same("abcdefghijklmnop", "abcdefghIJKLMNOP"));
    assert_false(is_same("abcdefghijklmnop", "abcdefgHIJKLMNOP"));
    assert_true(is_same("................", "abcdefghijklmnop"));
    assert_true(is_same("abcde...........", "aBCDE..........."));
    assert_false(is_same("abcde...........", "ABCDE..........."));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_gets_its_name),
        cmocka_unit_test(code_is_the_same_while_most_bytes_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
