// Mappings as /proc spells them, and the address space that they make up.

#include "testing.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "process/address_space.h"

TEST(a_line_of_maps_is_parsed)
{
    char line[] = "7f00a000-7f00c000 r-xp 00001000 fe:01 4242      /opt/my app\\012x.so (deleted)";
    struct mapping mapping;
    assert_true(mapping_parse(line, &mapping));
    assert_int_equal(mapping.start, 0x7f00a000);
    assert_int_equal(mapping.end, 0x7f00c000);
    assert_int_equal(mapping.offset, 0x1000);
    assert_int_equal(mapping.device, makedev(0xfe, 1));
    assert_int_equal(mapping.inode, 4242);
    assert_true(mapping.is_executable && !mapping.is_writable);
    AUTO_FREE char *path = mapping_file_path(&mapping);
    assert_string_equal(path, "/opt/my app\nx.so");
    assert_null(mapping_memfd_name(&mapping));

    char anonymous[] = "1000-2000 rwxp 00000000 00:00 0";
    assert_true(mapping_parse(anonymous, &mapping));
    assert_string_equal(mapping.path, "");
    assert_true(mapping.is_writable);
}

TEST(bad_lines_are_refused)
{
    char lines[][48] = {"", "1000-2000", "2000-1000 r-xp 0 00:00 0", "1000-2000 rx 0 00:00 0",
                        "1000-2000 r-xp 0 0000 0"};
    array_for_each (line, lines)
        assert_false(mapping_parse(*line, &(struct mapping){0}));
}

TEST(our_own_memfd_is_found_by_name)
{
    AUTO_CLOSE int memory = memfd_create("Xbyak::a kernel", 0);
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED, memory, 0);
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    assert_true(mapping_list_init(&all, getpid()));
    AUTO_FREE char *name = NULL;
    vector_for_each (mapping, &all.mappings)
        if (mapping->start == (uintptr_t)page)
            name = mapping_memfd_name(mapping);
    assert_string_equal(name, "Xbyak::a kernel");
    munmap(page, 1);
}

enum {
    ADDRESSES = 48,
};

static void mark_replaced(void *context, uint64_t start, uint64_t end)
{
    memset((bool *)context + start, true, end - start);
}

TEST(a_space_agrees_with_an_array)
{
    struct object objects[3] = {0};
    for (unsigned seed = 0, round = 0; round < 200; round++) {
        struct address_space space = {0};
        struct object *model[ADDRESSES] = {0};
        for (int step = 0; step < 20; step++) {
            struct region region = {.start = rand_r(&seed) % (ADDRESSES - 12)};
            region.end = region.start + 1 + rand_r(&seed) % 12;
            region.object = &objects[rand_r(&seed) % ARRAY_LENGTH(objects)];
            bool replaced[ADDRESSES] = {0};
            address_space_map(&space, &region, mark_replaced, replaced);
            for (uint64_t at = 0; at < ADDRESSES; at++) {
                bool is_covered = at >= region.start && at < region.end;
                assert_int_equal(replaced[at],
                                 is_covered && model[at] && model[at] != region.object);
                model[at] = is_covered ? region.object : model[at];
                const struct region *found = address_space_find(&space, at);
                assert_ptr_equal(found ? found->object : NULL, model[at]);
            }
        }
        struct address_space copy = {0};
        address_space_copy(&copy, &space);
        address_space_deinit(&space);
        address_space_deinit(&copy);
        array_for_each (object, objects)
            assert_int_equal(object->users, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_of_maps_is_parsed),
        cmocka_unit_test(bad_lines_are_refused),
        cmocka_unit_test(our_own_memfd_is_found_by_name),
        cmocka_unit_test(a_space_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
