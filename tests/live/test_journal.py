"""No lesson that `run` has acknowledged is lost."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from running import PATIENCE
from support import SIZE, SMALL, digits, photo, run_json, square, write_digits

from edge_cl import EdgeCLError, Learner
from edge_cl.live import worker
from edge_cl.model import clock
from edge_cl.model.model import Model
from edge_cl.store.journal import Journal, Record
from edge_cl.store.ledger import Ledger


@pytest.fixture
def seldom_saving(monkeypatch):
    monkeypatch.setattr(clock, "FIRST_LIVE_COMMIT_SECONDS", 1e3)


@pytest.fixture
def killed(frozen, tmp_path, seldom_saving):
    """A model of 120 images as a kill leaves it, with six sevens and a correction unsaved."""
    with Learner(frozen).run() as live:
        images = digits([7], 0, 7)[0]
        for image in images:
            live.learn(image, "seven")
        live.learn(images[0], "1")
        return shutil.copytree(frozen, tmp_path / "killed")


def journal_of(model):
    return Journal(model, (model / "manifest.json").read_bytes())


def everything_in(model):
    return b"".join(path.read_bytes() for path in model.rglob("*") if path.is_file())


@pytest.mark.parametrize("method", ["frozen", "adapt"])
def test_kills_from_the_first_lesson_on(start, tmp_path, method):
    paths = sorted(write_digits(tmp_path / "photos", range(4), 0, 25).glob("*/*"))
    random.Random(0).shuffle(paths)
    model = tmp_path / "model"
    for first, last in ((0, 1), (1, 30), (30, 100)):
        running = start(model, "--method", method, *SMALL)
        running.teach(paths[first:last])
        running.kill()
    assert run_json("status", model)["classes"] == dict.fromkeys("0123", 25)


def classes_after_merge(learner):
    merged = Learner(learner.path.with_name("merged"))
    merged.merge(learner.path)
    return merged.status().classes


def classes_in_run(learner):
    with learner.run() as live:
        return live.predict(digits([7], 7, 8)[0][0])["label"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (lambda learner: learner.status().classes["1"], 31),
        (lambda learner: learner.predict(digits([7], 7, 8)[0])[0].label, "seven"),
        (lambda learner: learner.learn(digits([7], 1, 9)[0], "seven").already_seen, 6),
        (lambda learner: learner.rename("seven", "7").images, 6),
        (lambda learner: (learner.undo().images, learner.undo().images), (120, 127)),
        (lambda learner: classes_after_merge(learner)["seven"], 6),
        (classes_in_run, "seven"),
    ],
    ids=["status", "predict", "learn", "rename", "undo", "merge", "run"],
)
def test_the_next_command_knows_the_lessons(killed, command, expected):
    assert journal_of(killed).size
    assert command(Learner(killed)) == expected
    assert not list(killed.glob("journal*"))


def test_a_record_cut_anywhere_costs_only_itself(tmp_path):
    journal, ends = Journal(tmp_path, b""), []
    for number, image in enumerate(digits([7], 0, 3)[0]):
        journal.append(Record(number, "sept\n", {"features": image[None]}))
        ends.append(journal.size)
    content = journal.path.read_bytes()
    for length in range(len(content) + 1):
        for padding in (b"", bytes(500)):  # A power cut may leave zeros.
            journal.path.write_bytes(content[:length] + padding)
            found = [record.sample_id for record in Journal(tmp_path, b"").records()]
            whole = sum(journal.path.read_bytes()[:end] == content[:end] for end in ends)
            assert found == list(range(whole))


def test_lessons_after_a_torn_record_are_kept_too(start, killed, tmp_path):
    os.truncate(journal_of(killed).path, 100)
    running = start(killed)
    running.teach(write_digits(tmp_path / "new", [8], 0, 2).glob("*/*"))
    running.kill()
    assert sum(Learner(killed).status().classes.values()) == 122


def test_a_read_only_model_answers_with_its_journal(killed, tmp_path):
    for path in (killed, *killed.rglob("*")):
        path.chmod(0o555)
    (scratch := tmp_path / "tmp").mkdir()
    # Root obeys permissions only without this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    seven = write_digits(tmp_path / "new", [7], 7, 8)
    answer = subprocess.check_output(
        [*prefix, sys.executable, "-m", "edge_cl", "predict", killed, seven, "--json"],
        env=os.environ | {"TMPDIR": str(scratch)},
        text=True,
    )
    assert '"label": "seven"' in answer
    assert journal_of(killed).size
    assert not list(scratch.glob("edge-cl*"))


def test_a_journal_is_replayed_only_on_its_own_state(killed):
    journal = journal_of(killed).path
    content = journal.read_bytes()
    Learner(killed).rename("seven", "7")
    journal.write_bytes(content)  # As if the kill had come just before its removal.
    assert "seven" not in Learner(killed).status().classes


def test_lessons_that_arrive_during_commits_stay_in_the_journal(frozen, tmp_path, monkeypatch):
    late, solve = digits([8], 0, 1)[0], Model.solve
    with Learner(frozen).run() as live:

        def solve_while_a_lesson_arrives(model):
            if late:
                live.learn(late.pop(), "late")
            return solve(model)

        live.learn(digits([7], 0, 1)[0][0], "early")
        monkeypatch.setattr(Model, "solve", solve_while_a_lesson_arrives)
        live.save()
        assert [record.label for record in journal_of(frozen).records()] == ["late"]


@pytest.mark.parametrize(("method", "buffer"), [("frozen", None), ("adapt", 8)])
def test_it_holds_no_more_than_the_buffer(tmp_path, monkeypatch, seldom_saving, method, buffer):
    monkeypatch.setattr(worker, "MOST_JOURNALLED", 12)
    monkeypatch.setattr(clock, "FIRST_COMMIT_SECONDS", 1e3)
    model, lengths = tmp_path / "model", []
    learner = Learner(model, method=method, buffer=buffer, image_size=SIZE)
    learner.learn(*digits([0, 1], 0, 2))
    with learner.run() as live:
        live.learn(photo(), "temple")
        (record,) = journal_of(model).records()
        assert square(photo(), SIZE)[SIZE // 2, :8].tobytes() not in everything_in(model)
        if method == "frozen":
            assert all(column.ndim <= 2 for column in record.rows.values())  # No maps.
        for image in digits([2], 0, 30)[0]:
            live.learn(image, "2")
            lengths.append(live.models.first.folder.journal.lessons)
    assert max(lengths) == (buffer or 12)
    assert sum(learner.status().classes.values()) == 35


@pytest.mark.parametrize("is_running", [False, True])
def test_forget_purges_it(killed, is_running):
    learner = Learner(killed)
    if is_running:
        with learner.run() as live:
            live.learn(digits([7], 8, 9)[0][0], "seven")
            assert learner.forget("seven").images == 7
            assert b"seven" not in everything_in(killed)
    else:
        assert learner.forget("seven").images == 6
        assert b"seven" not in everything_in(killed)


@pytest.mark.parametrize(
    ("method", "step"),
    [("adapt", "training.top.TopTrainer.learn"), ("er", "published.learner.RecipeLearner.learn")],
)
def test_an_error_in_training_loses_no_lesson(tmp_path, monkeypatch, seldom_saving, method, step):
    def failing(*_):
        raise RuntimeError("no kernel for this operator")

    learner = Learner(tmp_path / "model", method=method, image_size=SIZE if method != "er" else 32)
    learner.learn(*digits([0, 1], 0, 3))
    monkeypatch.setattr(f"edge_cl.{step}", failing)
    acknowledged = 0
    with pytest.raises(RuntimeError, match="no kernel"), learner.run() as live:
        for image, label in zip(*digits([2, 3], 0, 20), strict=True):
            live.learn(image, label)
            acknowledged += 1
        live.ended.wait(PATIENCE)
    assert acknowledged
    assert sum(learner.status().classes.values()) == 6 + acknowledged


def test_a_handed_lesson_that_fails_leaves_nothing_half_done(frozen, monkeypatch, seldom_saving):
    learner, add = Learner(frozen), Ledger.add
    with learner.run() as live:

        def failing(*_):
            monkeypatch.setattr(Ledger, "add", add)
            raise EdgeCLError("The weights are no longer finite.")

        monkeypatch.setattr(Ledger, "add", failing)
        with pytest.raises(EdgeCLError, match="finite"):
            learner.learn(*digits([5], 0, 4))
        live.learn(digits([5], 0, 1)[0][0], "5")
    assert learner.status().classes["5"] == 1


@pytest.mark.parametrize("numbers", [[signal.SIGHUP], [signal.SIGTERM] * 2])
def test_a_hangup_and_a_doubled_signal_save(start, frozen, tmp_path, numbers):
    running = start(frozen)
    running.teach(write_digits(tmp_path / "new", [8], 0, 3).glob("*/*"))
    for number in numbers:
        running.process.send_signal(number)
        time.sleep(0.02)
    assert running.process.wait(PATIENCE) == 0
    assert not journal_of(frozen).size
    assert Learner(frozen).status().classes["8"] == 3
