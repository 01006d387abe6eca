"""Kills, signals, power loss and full disks."""

import errno
import itertools
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from support import SIZE, SMALL, digits, error_of, run_json, stored_files, write_digits

from edge_cl import EdgeCLError, Learner
from edge_cl.system import signals

COMMITTING_OFTEN = """
from edge_cl.model import clock
from edge_cl.cli.main import main
clock.FIRST_COMMIT_SECONDS = 0
main()
"""


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("stream"), range(10), 0, 60)


def start_learning(model, photos, method):
    """Return the process once it has reported a save, with the number saved."""
    arguments = ["learn", model, photos, "--method", method, *SMALL]
    command = [sys.executable, "-c", COMMITTING_OFTEN, *map(str, arguments)]
    # A test run in a shell's background would pass on its deafness to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hearing)
    return process, next(
        int(found[1]) for line in process.stderr if (found := re.match(r"Saved (\d+)", line))
    )


def images_in(model):
    return sum(Learner(model).status().classes.values())


@pytest.mark.parametrize("method", ["frozen", "adapt"])
def test_kills_lose_nothing_saved_and_count_nothing_twice(tmp_path, stream, method):
    rng, held = random.Random(0), 0
    for _ in range(3):
        process, saved = start_learning(tmp_path, stream, method)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.communicate()
        assert images_in(tmp_path) >= held + saved
        held = images_in(tmp_path)
    assert run_json("learn", tmp_path, stream)["already_seen"] == held
    assert set(Learner(tmp_path).status().classes.values()) == {60}
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("numbers", "method"),
    [([signal.SIGINT], "adapt"), ([signal.SIGHUP], "frozen"), ([signal.SIGTERM] * 2, "frozen")],
)
def test_a_signal_saves_and_exits(tmp_path, stream, numbers, method):
    process, _ = start_learning(tmp_path, stream, method)
    for number in numbers:  # `timeout` sends its signal twice.
        process.send_signal(number)
        time.sleep(0.05)
    messages = process.communicate()[1]
    assert process.returncode != 0
    assert "Traceback" not in messages
    assert int(re.search(r"Stopped. Saved (\d+)", messages)[1]) == images_in(tmp_path) < 600


def test_a_later_signal_does_not_wait(monkeypatch):
    monkeypatch.setattr(signals, "ECHO_SECONDS", 0.05)
    heard = []
    usual = signal.signal(signal.SIGTERM, lambda *_: heard.append("ended"))
    with signals.deferred_interrupts(passed_on=False):
        for pause in (0, 0, 0.1):
            time.sleep(pause)
            signal.raise_signal(signal.SIGTERM)
            heard.append("went on")
    signal.signal(signal.SIGTERM, usual)
    assert heard == ["went on", "went on", "ended", "went on"]


def test_readers_see_whole_states_while_learning_goes_on(tmp_path, stream, caplog):
    process, _ = start_learning(tmp_path, stream, "frozen")
    reader, seen = Learner(tmp_path), set()
    while process.poll() is None:
        seen.add(images_in(tmp_path))
        assert reader.predict(digits([3], 0, 1)[0])[0].label
    process.communicate()
    assert len(seen) > 1
    assert seen <= {*range(64, 600, 64), 600}
    assert not caplog.records


class Disk:
    """Fails its n-th write, fsync or rename, and knows what a power cut would then leave.

    A file's content lasts once it is synced, and its name once its folder is. Of the names that
    are not yet safe, the newest manifest's is the one that must not get there alone.
    """

    def __init__(self, root, fail_at, monkeypatch):
        self.root, self.countdown = root, fail_at
        self.synced = {path.stat().st_ino for path in self._files()}
        self.durable = {path: path.read_bytes() for path in self._files()}
        self._fsync, self._replace, self._open = os.fsync, Path.replace, open
        monkeypatch.setattr(os, "fsync", self.fsync)
        monkeypatch.setattr(Path, "replace", lambda *arguments: self.replace(*arguments))
        monkeypatch.setattr("edge_cl.store.files.open", self.open, raising=False)

    def open(self, path, mode="r", *arguments, **options):
        file = self._open(path, mode, *arguments, **options)
        if "r" not in mode:
            self.synced.discard(path.stat().st_ino)
            self._tick(before_failing=file.close)
        return file

    def replace(self, source, target):
        self._tick()
        return self._replace(source, target)

    def fsync(self, descriptor):
        self._tick()
        inode = os.fstat(descriptor).st_ino
        self.synced.add(inode)
        self.durable |= {
            path: self._content(path)
            for path in self._files()
            if path.parent.stat().st_ino == inode
        }

    def after_power_cut(self, folder, *, manifest_lands):
        present = self.present_at_failure
        # Removals may land early, too.
        files = {path: content for path, content in self.durable.items() if path in present}
        if manifest_lands:
            files[self.root / "manifest.json"] = present[self.root / "manifest.json"]
        (folder / "data").mkdir(parents=True)
        for path, content in files.items():
            (folder / path.relative_to(self.root)).write_bytes(content)
        return folder

    def _tick(self, before_failing=lambda: None):
        self.countdown -= 1
        if self.countdown == -1:
            before_failing()
            self.present_at_failure = {path: self._content(path) for path in self._files()}
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _content(self, path):
        return path.read_bytes() if path.stat().st_ino in self.synced else b""

    def _files(self):
        return [path for path in self.root.rglob("*") if path.is_file()]


@pytest.mark.slow
def test_each_write_fsync_and_rename_may_fail_or_lose_power(train, tmp_path, caplog):
    lesson, trained = digits([5], 0, 5), tmp_path / "trained"
    # The smallest files and the quickest solve, since the lesson is taught some hundred times.
    Learner(trained, image_size=32, depth=1, buffer=30).learn(train)
    caplog.clear()
    for fail_at in itertools.count():
        model = shutil.copytree(trained, tmp_path / "trial/model")
        with pytest.MonkeyPatch.context() as monkeypatch:
            disk = Disk(model, fail_at, monkeypatch)
            try:
                Learner(model, device="cpu").learn(*lesson)
                break
            except EdgeCLError as error:
                assert "No space left" in str(error)
        for lands in (False, True):
            assert images_in(
                disk.after_power_cut(tmp_path / f"trial/{lands}", manifest_lands=lands)
            ) in (120, 125)
        Learner(model, device="cpu").learn(*lesson)
        assert images_in(model) == 125
        shutil.rmtree(tmp_path / "trial")
    assert fail_at > 30
    assert not caplog.records
    disk.present_at_failure = disk.durable
    assert images_in(disk.after_power_cut(tmp_path / "reported", manifest_lands=False)) == 125


def test_a_really_failing_write_leaves_the_last_state_or_no_model(model, stream, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    before, files = stored_files(model), set(model.rglob("*"))
    for folder in (model, tmp_path / "new"):
        message = error_of(
            "learn",
            folder,
            stream / "9",
            "--label",
            "9",
            "--image-size",
            SIZE,
            preexec_fn=limit_file_size,
        )
        assert f"Cannot write to {folder}" in message
    assert (stored_files(model), set(model.rglob("*"))) == (before, files)
    assert not (tmp_path / "new").exists()


def test_a_read_only_model_answers_but_does_not_learn(model, unseen):
    for path in (model, *model.rglob("*")):
        path.chmod(0o555)
    # Root obeys permissions only without this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(command):
        return subprocess.run(
            [*prefix, sys.executable, "-m", "edge_cl", command, model, unseen],
            capture_output=True,
            text=True,
        )

    assert run("predict").returncode == 0
    assert "Permission denied" in run("learn").stderr
    assert images_in(model) == 120
