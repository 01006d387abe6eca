import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_cl import EdgeCLError
from edge_cl.backbones import runtime
from edge_cl.budget.candidates import measured
from edge_cl.budget.memory_model import MB, Shape, Workload, predict_streaming_memory
from edge_cl.budget.planner import Planner
from edge_cl.budget.profiles import built_in, load_profile
from edge_cl.budget.ranking import Option
from edge_cl.settings import Options
from edge_cl.system.machine import Machine
from edge_cl.system.units import parse_size

LAPTOP = Machine(None, False, 16_000 * MB, 4)


def plan(machine=LAPTOP, classes=80, device="cpu", **options):
    return Planner(Options(device=device, **options), machine, Workload(2500, 0, classes), []).plan(
        timed=False
    )


def features(chosen):
    settings = chosen.settings
    return settings.method, settings.backbone, settings.image_size, settings.depth


def table_accuracy(chosen):
    row = next(row for row in measured() if row.spec == chosen.spec)
    return row.accuracy(chosen.settings.replay_steps)


@pytest.mark.parametrize(
    ("text", "size"),
    [("400MB", 400 * MB), ("1.2 gb", 1200 * MB), ("512MiB", 2**29), ("2G", 2000 * MB)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["400", "-1GB", "0MB", "4 parsecs", "1,2GB", ""])
def test_a_wrong_size_is_named(text):
    with pytest.raises(EdgeCLError, match=re.escape(repr(text))):
        parse_size(text)


def test_without_a_budget_the_default_stands():
    assert features(plan()) == ("adapt", "mobilenetv3-l", 224, 3)


def test_a_far_slower_backbone_needs_a_clear_gain():
    rows = {row.spec.name: row for row in measured() if row.spec.image_size == 224}

    def worth(name, accuracy):
        row = replace(rows[name], frozen_accuracy=accuracy)
        return Option(row, Shape(row.footprint, 0, 0, 1, "cpu"), 0).worth()

    assert worth("dinov2-s", 0.74) < worth("mobilenetv3-l", 0.7) < worth("dinov2-s", 0.76)


def test_a_larger_batch_is_not_bought_with_most_of_the_slots():
    plans = [plan(memory=size * MB) for size in range(1000, 1300, 10)]
    accuracies = [table_accuracy(chosen) for chosen in plans]
    assert all(later >= earlier - 0.005 for earlier, later in pairwise(accuracies))


@given(st.integers(200, 3000), st.integers(0, 1000), st.integers(1, 64))
def test_plans_fit_and_more_memory_never_picks_a_worse_learner(megabytes, more, cores):
    machine = replace(LAPTOP, cores=cores)
    small, large = (plan(machine, memory=size * MB) for size in (megabytes, megabytes + more))
    assert sum(small.memory.values()) <= megabytes * MB
    assert (
        predict_streaming_memory(small.shape, small.work) + small.compute.decoding.allowance
        <= megabytes * MB
    )
    assert table_accuracy(large) >= table_accuracy(small) - 0.005


@pytest.mark.parametrize(
    "options", [{}, {"method": "adapt"}, {"backbone": "dinov2-s"}, {"buffer": 90_000}]
)
def test_a_refusal_names_the_smallest_budget_that_works(options):
    with pytest.raises(EdgeCLError, match="smallest") as refusal:
        plan(memory=50 * MB, **options)
    smallest = parse_size(re.search(r"--memory (\d+MB)", str(refusal.value))[1])
    settings = plan(memory=smallest, **options).settings
    assert all(getattr(settings, name) == value for name, value in options.items())
    with pytest.raises(EdgeCLError, match="smallest"):
        plan(memory=smallest - 6 * MB, **options)


def test_a_small_container_gets_what_fits_and_is_told():
    chosen = plan(replace(LAPTOP, memory=256 * MB))
    assert features(chosen)[:3] == ("frozen", "mobilenetv3-l", 224)
    assert "256MB" in chosen.reasons[0]
    assert chosen.budget.memory is None


@pytest.mark.parametrize(
    "name", [name for name in built_in() if not load_profile(name).export_only]
)
def test_a_profile_gives_the_same_features_on_any_machine(name):
    machines = [
        LAPTOP,
        Machine(None, False, 700 * MB, 1),
        Machine("raspberry-pi-5", False, None, 64),
    ]
    assert len({features(plan(machine, profile=name)) for machine in machines}) == 1
    assert plan(profile=name, image_size=224).settings.image_size == 224


def test_a_detected_board_uses_its_profile_unless_a_budget_is_given():
    pi = Machine("raspberry-pi-4", False, 3400 * MB, 4)
    assert plan(pi).settings == plan(profile="raspberry-pi-4").settings
    assert plan(pi, memory=3000 * MB).budget.profile is None


def test_an_export_target_does_not_learn():
    with pytest.raises(EdgeCLError, match="edge-cl export"):
        plan(profile="jetson-nano")


def test_a_jetson_whose_torch_has_no_gpu_is_told(caplog):
    if runtime._cuda_problem() is None:
        pytest.skip("needs a machine without a working GPU")
    jetson = Machine("jetson-orin-nano-8gb", True, 6800 * MB, 6)
    assert plan(jetson, device="auto").compute.device == "cpu"
    assert "this Jetson has a GPU" in caplog.text


def test_a_users_profile(tmp_path):
    (tmp_path / "kiosk.toml").write_text(
        '\ufeffmemory = "300 MB"\r\nthreads = 1\r\nimage_size = 160\r\n'
    )
    chosen = plan(profile=str(tmp_path / "kiosk.toml"))
    assert (chosen.memory_limit, chosen.compute.threads, chosen.settings.image_size) == (
        300 * MB,
        1,
        160,
    )


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('memroy = "1GB"', "'memroy'"),
        ('memory = "1 GiG"', "'1 GiG'"),
        ("memory = 400", "unit"),
        ("threads = true", "threads"),
        ("rate = -3", "rate"),
        ('export.target = "npu"', "'npu'"),
        ("memory = 1GB", "line 1"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, line, named):
    (tmp_path / "kiosk.toml").write_text(line)
    with pytest.raises(EdgeCLError, match=f"kiosk.toml.*{named}"):
        load_profile(str(tmp_path / "kiosk.toml"))
