"""A dropped file is a lesson when its label is new for it, whatever its times say."""

import queue
import shutil
import time
from contextlib import contextmanager

import pytest
from running import PATIENCE
from support import write_digits

from edge_cl import Learner
from edge_cl.live import drop_folder
from edge_cl.store.folder import ModelFolder
from edge_cl.store.sightings import Sightings


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(drop_folder, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(drop_folder, "SETTLING_SECONDS", 0.05)


@pytest.fixture
def inbox(tmp_path):
    return write_digits(tmp_path / "inbox", [7], 0, 3)


@pytest.fixture
def learner(frozen):
    return Learner(frozen)


@contextmanager
def watching(learner, inbox):
    """Gives a function that awaits this many answers, and returns their outcomes."""
    answers = queue.Queue()
    with learner.run(watch=inbox, on_answer=answers.put):
        yield lambda count: sorted(answers.get(timeout=PATIENCE)["outcome"] for _ in range(count))


def restarted(learner, inbox):
    """The classes beyond the first four, after a run that read the whole folder."""
    with watching(learner, inbox) as outcomes:
        outcomes(len(list(inbox.glob("*/*"))))
    return {label: n for label, n in learner.status().classes.items() if label not in set("0123")}


def move(file, label):
    (file.parents[1] / label).mkdir(exist_ok=True)
    return file.rename(file.parents[1] / label / file.name)


def test_chmod_and_a_backup_revert_nothing(learner, inbox, tmp_path):
    with watching(learner, inbox) as outcomes:
        assert outcomes(3) == ["learned"] * 3
        learner.learn(inbox / "7/0-0.png", "one")
        learner.rename("7", "seven")
        for file in inbox.glob("*/*"):
            file.chmod(0o600)
        assert outcomes(3) == ["already_seen"] * 3
    restored = shutil.copytree(inbox, tmp_path / "restored", copy_function=shutil.copy)
    assert restarted(learner, restored) == {"one": 1, "seven": 2}


def test_a_move_while_stopped_corrects_and_so_does_the_move_back(learner, inbox, unseen):
    restarted(learner, inbox)
    file = move(inbox / "7/0-0.png", "one")
    learner.learn(unseen)  # The model is now newer than the move.
    assert restarted(learner, inbox) == {"7": 2, "one": 1}
    move(file, "7")
    assert restarted(learner, inbox) == {"7": 3}


def test_a_copy_under_a_second_label_corrects_once(learner, inbox):
    restarted(learner, inbox)
    (inbox / "1st").mkdir()  # It is read before the original.
    shutil.copy(inbox / "7/0-0.png", inbox / "1st")
    for _ in range(2):
        assert restarted(learner, inbox) == {"1st": 1, "7": 2}


def test_undo_lasts(learner, inbox):
    restarted(learner, inbox)
    learner.undo()
    assert restarted(learner, inbox) == {}
    assert learner.undo().images == 123


def test_forget_lasts_and_no_name_is_kept(learner, inbox):
    (inbox / "7/0-0.png").rename(inbox / "7/secret-name.png")
    (inbox / "7").rename(inbox / "secret-label")
    assert restarted(learner, inbox) == {"secret-label": 3}
    learner.forget("secret-label")
    assert restarted(learner, inbox) == {}
    files = [path for path in learner.path.rglob("*") if path.is_file()]
    assert not any(b"secret" in path.read_bytes() for path in files)


def test_the_first_watch_corrects_but_reverts_no_edit(learner, inbox, train, monkeypatch):
    delays = [1.5]

    def slowly(folder, settle=drop_folder.DropFolder._settle):
        time.sleep(delays.pop() if delays else 0)  # A stop must not get in first.
        settle(folder)

    monkeypatch.setattr(drop_folder.DropFolder, "_settle", slowly)
    learner.learn(inbox)
    learner.rename("7", "seven")
    (inbox / "nought").mkdir()
    shutil.copy(next(train.glob("0/*")), inbox / "nought")
    assert restarted(learner, inbox) == {"seven": 3, "nought": 1}
    assert Sightings(ModelFolder(learner.path)).has_surveyed
    move(inbox / "7/0-0.png", "one")
    assert restarted(learner, inbox) == {"seven": 2, "nought": 1, "one": 1}
