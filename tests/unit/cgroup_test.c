// What the text of /proc/PID/cgroup says about a process.

#include "process/cgroup.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_the_managed_hierarchy),
        cmocka_unit_test(finds_units_containers_and_pods),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
