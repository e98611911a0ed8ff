// What the text of /proc/PID/cgroup says about a process.

#include "named_binary.h"
#include "process/cgroup.h"
#include "process/procfs.h"
#include "record/cgroup_labels.h"
#include "testing.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "1b2c3d4e-0000-4111-8222-333344445555"

static void check(const char *text, const char *path, const char *unit, const char *container,
                  const char *pod)
{
    CLEANUP(cgroup_deinit) struct cgroup cgroup;
    cgroup_init_from_text(&cgroup, text);
    if (path)
        assert_string_equal(cgroup.path ?: "", path);
    assert_string_equal(cgroup.unit ?: "", unit);
    assert_string_equal(cgroup.container ?: "", container);
    assert_string_equal(cgroup.pod ?: "", pod);
}

TEST(chooses_the_managed_hierarchy)
{
    check("", "", "", "", "");
    check("nonsense\n0:\n", "", "", "", "");
    check("0::/\n", "/", "", "", "");
    check("0::/a:b (deleted)\n", "/a:b", "", "", "");
    check("3:cpuset:/x\n2:cpu,cpuacct:/y\n1:name=systemd:/\n0::/\n", "/y", "", "", "");
    check("2:perf_event:/\n1:name=systemd:/a.service\n", "/a.service", "a.service", "", "");
}

TEST(finds_units_containers_and_pods)
{
    check("0::/user.slice/user@1.service/app.slice/a.service/b\n", NULL, "a.service", "", "");
    check("0::/docker/" ID "\n", NULL, "", ID, "");
    check("0::/libpod-" ID ".scope/container\n", NULL, "libpod-" ID ".scope", ID, "");
    check("0::/crio-conmon-" ID ".scope\n", NULL, "crio-conmon-" ID ".scope", "", "");
    check("0::/kubepods/burstable/pod" POD "/" ID "\n", NULL, "", ID, POD);
    check("0::/../../kubepods-burstable-pod1b2c3d4e_0000_4111_8222_333344445555.slice/"
          "cri-containerd-" ID ".scope\n",
          NULL, "cri-containerd-" ID ".scope", ID, POD);
    check("0::/podman.service\n", NULL, "podman.service", "", "");
}

static struct profile profile;
static struct cgroup_labels known;

// The label of a new process that was sampled in cgroup `sampled`, or with no id. /proc shows
// `path`, if it has not gone.
static const char *label(const char *sampled, const char *path)
{
    static pid_t pid = 100;
    pid++;
    if (path)
        run_shell("mkdir -p proc/%d && echo 0::%s >proc/%d/cgroup", pid, path, pid);
    struct stat directory = {0};
    if (sampled)
        assert_int_equal(stat(sampled, &directory), 0);
    struct thread thread = {.process = &(struct process){.pid = pid, .serial = pid},
                            .cgroup = directory.st_ino};
    size_t size;
    const struct profile_label *labels =
        (const void *)profile_bytes(&profile, cgroup_labels_of(&known, &thread, &profile), &size);
    return size ? profile_string(&profile, labels->value) : "";
}

TEST(a_sample_has_the_cgroup_that_it_was_taken_in)
{
    procfs_root = "proc";
    profile_init(&profile);
    run_shell("mkdir -p tree/launcher tree/jobs/a tree/jobs/b removed");
    known.tree.mount = must_duplicate("tree");
    assert_string_equal(label("tree/launcher", "/jobs/a"), "/launcher");
    assert_string_equal(label("tree/launcher", "/jobs/a"), "/launcher");
    assert_string_equal(label("tree/jobs/a", "/jobs/a"), "/jobs/a");
    assert_string_equal(label("tree/jobs/b", NULL), "/jobs/b");
    assert_string_equal(label("removed", "/gone"), "/gone");
    assert_string_equal(label("removed", NULL), "");
    assert_string_equal(label(NULL, "/a"), "/a");
    assert_string_equal(label(NULL, "/b"), "/b");
    profile_deinit(&profile);
    cgroup_labels_deinit(&known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_the_managed_hierarchy),
        cmocka_unit_test(finds_units_containers_and_pods),
        cmocka_unit_test(a_sample_has_the_cgroup_that_it_was_taken_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
