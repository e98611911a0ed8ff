#include "runtime/julia/julia.h"

#include <zlib.h>
#include <zstd.h>

#include "made_up_jit.h"
#include "testing.h"

#define REGISTRY (TARGET_START + 0x100)
#define NODE(index) (TARGET_START + 0x1000 + (index)*UINT64_C(0x1000))
#define CODE(index) (TARGET_CODE + (index)*UINT64_C(0x100))

enum form {
    ZSTD,
    ZLIB,
    DECOMPRESSED,
    OBJECT_FILE,
};

static void put_node(size_t index, const char *name, enum form form, uint64_t higher,
                     uint64_t lower)
{
    uint64_t holder = NODE(index) + 0x80, image = NODE(index) + 0x100, packed = NODE(index) + 0x800;
    size_t size = target_put_object(image, name, 0);
    uLongf packed_size = 0x800;
    if (form == ZSTD)
        packed_size = ZSTD_compress(target_at(packed), packed_size, target_at(image), size, 1);
    else
        compress(target_at(packed), &packed_size, target_at(image), size);
    if (form == OBJECT_FILE)
        PUT_WORDS(holder, TARGET_START, 0, image, size);
    else if (form == DECOMPRESSED)
        PUT_WORDS(holder, image, size, size, 0);
    else
        PUT_WORDS(holder, packed, packed_size, packed_size, size);
    PUT_WORDS(NODE(index), 0, 0, higher, lower, CODE(index), holder, 16 + OBJECT_CODE_SIZE);
}

static void *attach_to_tree(bool is_pointer)
{
    target_reset();
    put_node(0, "julia_first_12", ZSTD, 0, 0);
    put_node(1, "jfptr_root_345", ZLIB, NODE(3), NODE(0));
    put_node(2, "japi1_push!_6", DECOMPRESSED, 0, 0);
    put_node(3, "julia_v2_7", OBJECT_FILE, 0, NODE(2));
    PUT_WORDS(TARGET_START, REGISTRY);
    PUT_WORDS(REGISTRY + 16, NODE(1));
    return julia_runtime.attach(
        &(struct julia_layout){is_pointer ? TARGET_START : REGISTRY, is_pointer}, 0);
}

static const char *name_at(void *julia, size_t index)
{
    return target_name(&julia_runtime, julia, 0, CODE(index) + 20, 0, NULL, 0);
}

TEST(each_form_of_object_is_found_and_outlasts_the_process)
{
    for (int is_pointer = 0; is_pointer < 2; is_pointer++) {
        void *julia = attach_to_tree(is_pointer);
        assert_string_equal(name_at(julia, 0), "first");
        assert_string_equal(name_at(julia, 1), "jfptr_root");
        assert_string_equal(name_at(julia, 2), "push!");
        assert_string_equal(name_at(julia, 3), "v2");
        assert_string_equal(name_at(julia, 4), "");
        target_exit();
        assert_string_equal(name_at(julia, 0), "first");
        julia_runtime.detach(julia);
    }
}

TEST(node_that_does_not_fit_its_object_gives_no_name)
{
    void *julia = attach_to_tree(false);
    PUT_WORDS(NODE(0) + 48, 17 + OBJECT_CODE_SIZE);
    PUT_WORDS(NODE(3) + 16, NODE(3));
    assert_string_equal(name_at(julia, 0), "");
    assert_string_equal(name_at(julia, 4), "");
    julia_runtime.detach(julia);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_object_is_found_and_outlasts_the_process),
        cmocka_unit_test(node_that_does_not_fit_its_object_gives_no_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
