import json

import pytest
from PIL import Image
from support import SMALL, error_of, run, run_json, stored_files, write_digits


def test_without_a_model_memory_is_as_predicted():
    report = run_json("profile", "--memory", "200MB")
    predicted, measured = report["predicted"], report["measured"]
    assert (report["plan"]["method"], report["missed"]) == ("frozen", [])
    assert predicted["peak_memory_bytes"] == pytest.approx(measured["peak_memory_bytes"], rel=0.2)
    assert set(predicted["memory_by_part"]) == set(measured["memory_by_part"])
    assert 0 < measured["predict_latency_ms"]["p50"] <= measured["predict_latency_ms"]["p99"]
    assert (
        predicted["flops_per_image"]
        == measured["flops_per_image"]
        == pytest.approx(4.3e8, rel=0.05)
    )


@pytest.mark.slow
def test_a_model_is_profiled_on_a_copy_under_another_devices_limits(model, tmp_path):
    (tmp_path / "kiosk.toml").write_text('memory = "1.5GB"\nthreads = 1')
    before = stored_files(model)
    photos = write_digits(tmp_path / "photos", range(4), 0, 50)
    done = run("profile", model, "--profile", tmp_path / "kiosk.toml", "--data", photos)
    assert done.returncode == 0, done.stderr
    assert "with 1 thread" in done.stdout
    assert "Prediction latency, p99" in done.stdout
    assert "the speeds are this machine's" in done.stderr
    assert stored_files(model) == before


def test_a_missed_rate_fails_after_reporting():
    done = run("profile", "--rate", 1e6, "--method", "frozen", *SMALL, "--json")
    assert done.returncode == 1
    assert "short of" in json.loads(done.stdout)["missed"][0]


def test_a_sweep_draws_each_distinct_plan(train, tmp_path):
    points = run_json(
        "profile",
        "--data",
        train,
        "--plot",
        tmp_path / "sweep.png",
        "--memory",
        "1GB",
        "--rate",
        1000,
        *SMALL,
    )["sweep"]
    assert points
    assert all(
        p["accuracy"] > 0.8 and p["peak_memory_bytes"] < p["plan"]["memory_bytes"] for p in points
    )
    assert Image.open(tmp_path / "sweep.png").width > 800
    assert "--data" in error_of("profile", "--plot", tmp_path / "sweep.png")
