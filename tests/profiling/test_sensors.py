import pytest
from support import fake_tree

from edge_cl.profiling.sensors import board_watts, hottest_celsius, watching

INA = "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1"
RAPL = "sys/devices/virtual/powercap/intel-rapl/intel-rapl:0"


def rails(chip, *named):
    files = {f"{chip}/name": "ina3221", f"{chip}/in7_label": "sum of shunt voltages"}
    for n, (label, milliamps) in enumerate(named, start=1):
        files |= {
            f"{chip}/in{n}_label": label,
            f"{chip}/in{n}_input": 5080,
            f"{chip}/curr{n}_input": milliamps,
        }
    return files


def test_the_orin_nanos_total_includes_its_other_rails(tmp_path):
    fake_tree(tmp_path, rails(INA, ("VDD_IN", 1200), ("VDD_CPU_GPU_CV", 320), ("VDD_SOC", 288)))
    assert board_watts(tmp_path) == pytest.approx(6.096)
    with watching(tmp_path) as readings:
        pass
    assert readings.sources == ["INA"]
    assert readings.joules > 0


def test_the_agx_orins_rails_add_up_without_its_second_chip(tmp_path):
    files = rails(INA, ("VDD_GPU_SOC", 1000), ("VDD_CPU_CV", 500), ("VIN_SYS_5V0", 500))
    files |= rails(INA.replace("0040", "0041"), ("NC", 9), ("VDDQ_VDD2_1V8AO", 100))
    assert board_watts(fake_tree(tmp_path, files)) == pytest.approx(10.16)


def test_thors_total_is_on_another_chip(tmp_path):
    total = INA.replace("ina3221", "ina238")
    files = rails(INA, ("VDD_GPU", 1000)) | {
        f"{total}/name": "ina238",
        f"{total}/power1_input": 42_000_000,
    }
    assert board_watts(fake_tree(tmp_path, files)) == 42


def test_a_rapl_counter_that_wraps(tmp_path):
    files = {
        f"{RAPL}/name": "package-0",
        f"{RAPL}/energy_uj": 9_000_000,
        f"{RAPL}/max_energy_range_uj": 10_000_000,
    }
    with watching(fake_tree(tmp_path, files)) as readings:
        fake_tree(tmp_path, {f"{RAPL}/energy_uj": 2_000_000})
    assert readings.joules == pytest.approx(3)


def test_stuck_and_sleeping_thermal_zones_are_ignored(tmp_path):
    zones = [
        ("gpu-thermal", 43000),
        ("PMIC-Die", 100000),
        ("cv0-thermal", ""),
        ("cv1-thermal", -256000),
    ]
    for n, (kind, value) in enumerate(zones):
        fake_tree(tmp_path / f"sys/class/thermal/thermal_zone{n}", {"type": kind, "temp": value})
    assert hottest_celsius(tmp_path) == 43


def test_no_sensor_gives_no_figure(tmp_path):
    with watching(tmp_path) as readings:
        pass
    assert (readings.joules, readings.hottest_celsius) == (None, None)
