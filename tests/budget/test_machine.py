import pytest
from support import fake_tree

from edge_cl.budget.machine import detect

GIB = 2**30


@pytest.mark.parametrize(
    ("compatible", "board"),
    [
        (
            "nvidia,p3768-0000+p3767-0005-super nvidia,p3767-0005 nvidia,tegra234",
            "jetson-orin-nano-8gb",
        ),
        ("nvidia,p3768-0000+p3767-0004 nvidia,p3767-0004 nvidia,tegra234", "jetson-orin-nano-4gb"),
        ("nvidia,p3768-0000+p3767-0000 nvidia,p3767-0000 nvidia,tegra234", "jetson-orin-nx"),
        ("nvidia,p3737-0000+p3701-0005 nvidia,p3701-0005 nvidia,tegra234", "jetson-agx-orin"),
        ("nvidia,p4071-0000+p3834-0008 nvidia,p3834-0008 nvidia,tegra264", "jetson-thor"),
        ("nvidia,p3449-0000-b00+p3448-0000-b00 nvidia,jetson-nano nvidia,tegra210", "jetson-nano"),
        ("raspberrypi,5-model-b brcm,bcm2712", "raspberry-pi-5"),
        ("raspberrypi,4-model-b brcm,bcm2711", "raspberry-pi-4"),
        ("rockchip,rk3588", None),
    ],
)
def test_boards_by_device_tree(tmp_path, compatible, board):
    machine = detect(
        fake_tree(tmp_path, {"proc/device-tree/compatible": compatible.replace(" ", "\0") + "\0"})
    )
    assert (machine.board, machine.is_jetson) == (board, "nvidia" in compatible)


def test_a_jetson_in_a_container_has_no_device_tree(tmp_path):
    machine = detect(fake_tree(tmp_path, {"etc/nv_tegra_release": "# R36 (release)"}))
    assert (machine.board, machine.is_jetson, machine.memory) == (None, True, None)


def test_the_tightest_version_2_group_binds(tmp_path):
    files = {
        "proc/meminfo": "MemTotal:  8000000 kB",
        "proc/self/cgroup": "0::/app.slice/shop.service",
        "sys/fs/cgroup/app.slice/memory.max": 2 * GIB,
        "sys/fs/cgroup/app.slice/cpu.max": "50000 100000",
        "sys/fs/cgroup/app.slice/shop.service/memory.max": "max",
        "sys/fs/cgroup/app.slice/shop.service/cpu.max": "max 100000",
    }
    machine = detect(fake_tree(tmp_path, files))
    assert (machine.memory, machine.cores) == (2 * GIB, 1)


@pytest.mark.parametrize(("limit", "memory"), [(GIB, GIB), (9223372036854771712, 0.85 * 4 * GIB)])
def test_version_1_groups_as_a_container_mounts_them(tmp_path, limit, memory):
    files = {
        "proc/meminfo": f"MemTotal:  {4 * 2**20} kB",
        "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": limit,
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": 100000,
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
    }
    machine = detect(fake_tree(tmp_path, files))
    assert (machine.memory, machine.cores) == (pytest.approx(memory), 1)
