import shutil

import numpy as np
import pytest
from support import SIZE, digits, error_of, photo, run_json, stored_files, write_digits, write_video

from edge_cl import EdgeCLError, Learner
from edge_cl.catalogue import METHODS
from edge_cl.store.snapshot import Snapshot


def state(model):
    return Snapshot.from_manifest(model / "manifest.json")


def everything_in(model):
    return b"".join(path.read_bytes() for path in model.rglob("*") if path.is_file())


def stored_rows(model):
    """By id, the bytes of whatever any table keeps of that image alone."""
    snapshot, rows = state(model), {}
    for role in snapshot.files:
        table = snapshot.read_arrays(role) if snapshot.files[role].endswith("tensors") else {}
        for name in table.keys() & {"id", "features", "latent", "sketch", "embedding"}:
            for sample_id, row in zip(table["id"].tolist(), table[name], strict=True):
                rows.setdefault(sample_id, []).append(row.tobytes())
    return rows


def frozen(folder):
    return Learner(folder, method="frozen", image_size=SIZE)


@pytest.mark.parametrize("method", ["frozen", "adapt", "er", "scratch"])
def test_no_file_of_any_state_keeps_anything_of_the_images(tmp_path, method):
    size = 32 if METHODS[method].holds_pictures else SIZE
    learner = Learner(tmp_path / "original", method=method, image_size=size)
    learner.learn(*digits([0, 1], 0, 10))
    public, private = stored_rows(learner.path), digits([0, 1], 10, 14)
    learner.learn(*private)
    if method == "adapt":
        learner.learn(*digits([2], 0, 30))  # Now it has enough to train on.
        Learner(tmp_path / "twos", image_size=size).learn(*digits([2], 0, 30))
        public |= stored_rows(tmp_path / "twos")
    traces = [
        row for n, rows in stored_rows(learner.path).items() if n not in public for row in rows
    ]
    # A copy that changes keeps a merge base.
    learner = Learner(model := shutil.copytree(learner.path, tmp_path / "model"))
    learner.rename("0", "zero")
    before, stored = stored_files(model), everything_in(model)
    assert len(traces) >= 8 and all(trace in stored for trace in traces)

    report = learner.forget(images=private[0])

    assert (report.images, report.classes, report.emptied) == (8, {"zero": 4, "1": 4}, [])
    stored = everything_in(model)
    assert not [trace for trace in traces if trace in stored]
    assert stored_rows(model).keys() == public.keys()
    for role in before.keys() & {"statistics", "top", "readout"}:
        assert not (model / "data" / before[role]).exists()
    assert learner.status().classes["zero"] == 10
    with pytest.raises(EdgeCLError, match="cannot be undone"):
        learner.undo()
    assert learner.learn(private[0][0], "1").learned == 1


@pytest.mark.parametrize("first_label", ["1", "0"])
def test_what_stays_does_not_depend_on_what_was_forgotten(tmp_path, first_label):
    """Two models differ in one image, which may have been corrected, until both forget it."""
    (images, labels), kept = digits([0, 1], 0, 30), []
    for index, secret in enumerate(digits([int(first_label)], 40, 42)[0]):
        learner = frozen(tmp_path / str(index))
        learner.learn([secret, *images], [first_label, *labels], order="given")
        learner.learn(secret, "1")
        learner.forget(images=secret)
        kept.append(state(learner.path))
    assert len(kept[0].read_arrays("looks")["size"]) > 2
    for role in ("looks", "statistics"):
        ours, theirs = (snapshot.read_arrays(role) for snapshot in kept)
        for name, values in ours.items():
            assert np.abs(values - theirs[name]).max() <= 1e-4 * np.abs(values).max(), (role, name)


def test_the_statistics_are_those_of_a_model_that_never_saw_the_images(tmp_path):
    clean, mended = frozen(tmp_path / "clean"), frozen(tmp_path / "mended")
    unwanted, _ = digits([5], 0, 70)
    for learner in (clean, mended):
        learner.learn(*digits(range(3), 0, 10))
    mended.learn(unwanted, "1")
    assert mended.forget(images=unwanted + unwanted[:1]).images == 70
    ours, theirs = (state(each.path).read_arrays("statistics") for each in (clean, mended))
    for name, values in ours.items():
        assert np.abs(values - theirs[name]).max() <= 1e-3 * np.abs(values).max(), name


def test_a_class_keeps_its_second_look(tmp_path):
    learner = frozen(tmp_path)
    learner.learn(*digits([0, 1, 7], 0, 60))
    learner.learn(digits([4], 0, 8)[0], "0")
    learner.forget(images=digits([0], 0, 1)[0])
    looks = state(tmp_path).read_arrays("looks")
    assert 8 in looks["size"][looks["label"] == state(tmp_path).labels.index("0")]


def test_an_image_whose_lesson_was_undone_leaves_the_earlier_states(tmp_path):
    learner = frozen(tmp_path)
    learner.learn(*digits([0, 1], 0, 3))
    learner.learn(photo(), "private")
    learner.undo()
    assert b"private" in everything_in(tmp_path)
    assert learner.forget(images=photo()).classes == {"private": 1}
    assert b"private" not in everything_in(tmp_path)


def test_the_command_takes_files_folders_and_frames_and_names_the_rest(tmp_path):
    photos = write_digits(tmp_path / "photos", range(3), 0, 3)
    clip, model = write_video(tmp_path / "clip.mp4", photo()), tmp_path / "model"
    frozen(model).learn([photos / "0", photos / "1"], "digit")
    frozen(model).learn(clip, "door")
    frozen(model).learn(photos / "2/0-6.png", "two")

    report = run_json("forget", model, "--images", photos / "0", f"{clip}#t=0.400", photos / "2")

    assert (report["classes"], report["emptied"]) == ({"digit": 3, "door": 1, "two": 1}, ["two"])
    assert ["not learnt" in each["reason"] for each in report["skipped"]] == [True, True]
    assert Learner(model).status().classes == {"digit": 3, "door": 4}
    before = everything_in(model)
    assert "either a LABEL" in error_of("forget", model, photos / "1", "--images", clip)
    for wrong, message in [(photos / "0", "not learnt"), ([photos, clip], "all the images")]:
        with pytest.raises(EdgeCLError, match=message):
            Learner(model).forget(images=wrong)
    with pytest.raises(EdgeCLError, match="either a LABEL"):
        Learner(model).forget()
    assert everything_in(model) == before


def test_run_forgets_a_lesson_that_is_still_in_its_journal(tmp_path):
    frozen(tmp_path).learn(*digits([0, 1], 0, 3))
    with Learner(tmp_path).run() as live:
        live.learn(photo(), "private")
        assert b"private" in everything_in(tmp_path)
        report = Learner(tmp_path).forget(images=[photo(), photo("flower.jpg")])
        assert (report.emptied, report.skipped[0].path) == (["private"], "<image 1>")
        assert b"private" not in everything_in(tmp_path)
        assert live.predict(photo())["label"] != "private"
