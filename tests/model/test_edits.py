import shutil

import numpy as np
import pytest
from support import SIZE, digits, error_of, run, run_json, stored_files, write_digits

from edge_cl import EdgeCLError, Learner
from edge_cl.catalogue import METHODS
from edge_cl.store.snapshot import Snapshot


def arrays(model, role):
    return Snapshot.from_manifest(model / "manifest.json").read_arrays(role)


def confidences(model, images):
    return [dict(p.top) for p in Learner(model).predict(images, top=20)]


@pytest.mark.parametrize("method", ["frozen", "adapt"])
def test_a_correction_leaves_the_statistics_of_a_clean_lesson(tmp_path, method):
    clean, mended = (Learner(tmp_path / n, method=method, image_size=SIZE) for n in "ab")
    images, labels = digits(range(3), 0, 10)
    clean.learn(images, labels)
    mended.learn(images, [*labels[:-4], "0", "0", "typo", "typo"])
    report = mended.learn(images, labels)
    assert (report.corrected, report.already_seen) == (4, 26)
    assert mended.status().classes == clean.status().classes
    ours, theirs = confidences(tmp_path / "a", images), confidences(tmp_path / "b", images)
    assert [max(p, key=p.get) for p in theirs] == labels == [max(p, key=p.get) for p in ours]
    scatters = [arrays(tmp_path / name, "statistics")["scatter/0"] for name in "ab"]
    assert np.abs(scatters[0] - scatters[1]).max() < 0.02 * np.abs(scatters[0]).max()
    if method == "adapt":
        slots, ledger = arrays(tmp_path / "b", "buffer-slots"), mended._writer.model.ledger
        assert slots["label"].tolist() == [ledger.entry(n).label for n in slots["id"].tolist()]
    assert Learner(tmp_path / "b").learn(images, labels).already_seen == 30


def test_a_picture_under_two_labels_is_reported_and_never_flips(tmp_path):
    folder = write_digits(tmp_path / "photos", [0, 1], 0, 3)
    shutil.copy(folder / "0/0-0.png", folder / "1/copy.png")
    learner = Learner(tmp_path / "model", image_size=SIZE)
    learner.learn(folder)
    before = stored_files(tmp_path / "model")
    for seed in range(3):
        report = Learner(tmp_path / "model").learn(folder, order=("given", "shuffled")[seed % 2])
        assert (report.learned, len(report.skipped)) == (0, 1)
    assert stored_files(tmp_path / "model") == before


def test_rename_changes_the_label_alone_and_undo_goes_back_and_forth(model, unseen):
    before = confidences(model, unseen)
    assert run_json("rename", model, "0", "zéro, or O")["merged"] is False
    assert [p["zéro, or O"] for p in confidences(model, unseen)] == [p["0"] for p in before]
    assert run_json("undo", model) == {"command": "rename", "images": 120, "classes": 4}
    assert confidences(model, unseen) == before
    assert "last undo" in run("undo", model).stdout
    assert "zéro, or O" in Learner(model).status().classes


def test_rename_into_a_known_class_merges_the_two(model, train):
    learner = Learner(model)
    assert learner.rename("3", "0").images == 60
    assert learner.status().classes == {"0": 60, "1": 30, "2": 30}
    images, labels = digits(range(4), 30, 50)
    assert learner.evaluate(images, [label.replace("3", "0") for label in labels]).accuracy > 0.9
    assert learner.learn(train / "3", "0").already_seen == 30
    learner.learn(*digits([5], 0, 60))
    assert learner.evaluate(*digits([5], 60, 70)).accuracy > 0.8


def test_undo_takes_back_a_whole_lesson_of_several_commits(model, monkeypatch):
    monkeypatch.setattr("edge_cl.model.clock.FIRST_COMMIT_SECONDS", 0)
    before, learner = stored_files(model), Learner(model)
    learner.learn(*digits([5, 6], 0, 80))
    learner.learn(*digits([5], 0, 1))  # It changes nothing, so it is not the last command.
    learner.undo()
    assert stored_files(model) == before
    assert learner.learn(*digits([5], 0, 1)).learned == 1


def test_mistakes_are_named_and_change_nothing(model, tmp_path):
    before = stored_files(model)
    assert "nothing to undo" in error_of("undo", model)
    assert "no class '11'. Did you mean '1'" in error_of("forget", model, "11")
    assert "empty" in error_of("rename", model, "1", " ")
    assert "above 0" in error_of("review", model, "--seconds", 0)
    assert "no model" in error_of("forget", tmp_path / "absent", "1")
    assert stored_files(model) == before
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize("method", ["frozen", "adapt", "er", "scratch"])
def test_forget_leaves_no_trace_in_any_state(tmp_path, method):
    model, secret = tmp_path / "model", "confidential"
    learner = Learner(
        tmp_path / "original",
        method=method,
        image_size=32 if METHODS[method].holds_pictures else SIZE,
    )
    learner.learn(digits([7], 0, 30)[0], secret)
    ids = arrays(tmp_path / "original", "ledger/1")["id"]
    mean = arrays(tmp_path / "original", "statistics").get("means", ids[None])[0]
    learner = Learner(shutil.copytree(tmp_path / "original", model))
    learner.learn(*digits(range(3), 0, 25))
    top = stored_files(model).get("top")
    learner.rename("0", "zero")
    assert learner.forget("Confidential").images == 30

    stored = b"".join(path.read_bytes() for path in model.rglob("*") if path.is_file())
    traces = [secret.encode(), mean[:4].tobytes(), *(sample.tobytes() for sample in ids)]
    assert not [trace for trace in traces if trace in stored]
    assert learner.status().classes == {"zero": 25, "1": 25, "2": 25}
    assert method == "frozen" or stored_files(model)["top"] != top
    assert (
        METHODS[method].holds_pictures or learner.evaluate(*digits([1, 2], 25, 45)).accuracy > 0.85
    )
    with pytest.raises(EdgeCLError, match="cannot be undone"):
        learner.undo()
    assert learner.learn(digits([7], 0, 3)[0], "again").learned == 3


def test_forget_under_paused_replay_restores_the_pretrained_top(model, tmp_path):
    Learner(tmp_path / "untrained", image_size=SIZE).learn(*digits([0], 0, 1))
    Learner(model, memory="260MB").forget("3")
    assert stored_files(model)["top"] == stored_files(tmp_path / "untrained")["top"]


def test_review_keeps_a_top_only_if_the_holdout_gains(model, monkeypatch):
    before = stored_files(model)
    monkeypatch.setattr("edge_cl.model.review.FEWEST_BETWEEN_CHECKS", 64)
    monkeypatch.setattr("edge_cl.model.review.PATIENCE", 1)
    monkeypatch.setattr("edge_cl.training.top.TopTrainer.rates", (-0.01, 0))  # Uphill.
    assert Learner(model).review(30).improved is False
    assert stored_files(model) == before


@pytest.mark.slow
def test_review_helps_a_model_that_had_too_few_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_cl.model.review.PATIENCE", 2)

    def noisy(start, stop):
        images, labels = digits(range(10), start, stop)
        noise = np.random.default_rng(start).normal(0, 40, np.shape(images))
        return list((images + noise).clip(0, 255).astype(np.uint8)), labels

    learner, test = Learner(tmp_path, method="scratch", replay=6), noisy(100, 150)
    with monkeypatch.context() as patch:  # As when the stream leaves no time.
        patch.setattr("edge_cl.system.pacer.Pacer.allows_steps", lambda pacer, _: pacer.steps < 3)
        learner.learn(*noisy(0, 80))
    before = learner.evaluate(*test).accuracy
    assert learner.review(120).improved
    assert learner.evaluate(*test).accuracy > before
    learner.undo()
    assert learner.evaluate(*test).accuracy == before


def test_a_frozen_model_has_nothing_to_review(tmp_path):
    Learner(tmp_path, method="frozen", image_size=SIZE).learn(*digits([0, 1], 0, 2))
    assert "Nothing was reviewed" in run("review", tmp_path).stdout
