"""Any sequence of commands on two devices leaves what teaching afresh would."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from support import digits, square

from edge_cl import Learner
from edge_cl.backbones.cache import converted
from edge_cl.backbones.runtime import Session
from edge_cl.catalogue import BackboneSpec
from edge_cl.classifier.solving import solve
from edge_cl.classifier.statistics import Statistics
from edge_cl.sources.images import from_array
from edge_cl.store.snapshot import Snapshot

SIDE, CLASSES, EACH, ASKED = 32, 5, 24, 60
TAUGHT, TRUTH = digits(range(CLASSES), 0, EACH)
DEVICE = st.sampled_from("ab")


@cache
def features(start, stop):
    backbone = Session(converted(BackboneSpec("mobilenetv3-l", SIDE, 3)).backbone)
    pixels = [square(from_array(image), SIDE) for image in digits(range(CLASSES), start, stop)[0]]
    return backbone.run(np.stack(pixels))[0].astype(np.half).astype(np.float32)


class ExactCommands(RuleBasedStateMachine):
    """`known` has each device's label for each image, and how often that was changed."""

    @initialize()
    def copy_a_model(self):
        self.root, self.learners = Path(tempfile.mkdtemp()), {}
        self.known, self.before = {"a": {}}, {}
        self.reopen("a")
        self.teach("a", {n: TRUTH[n] for n in range(CLASSES * EACH) if n % EACH < 12})
        shutil.copytree(self.root / "a", self.root / "b")
        self.known["b"], self.before = self.known["a"], {}
        self.reopen("b")

    @rule(device=DEVICE)
    def reopen(self, device):
        self.learners[device] = Learner(self.root / device, method="frozen", image_size=SIDE)

    @rule(device=DEVICE, first=st.integers(0, CLASSES * EACH - 1), count=st.integers(1, 40))
    def learn(self, device, first, count):
        self.teach(device, {n: TRUTH[n] for n in range(CLASSES * EACH)[first : first + count]})

    @rule(device=DEVICE, image=st.integers(0, CLASSES * EACH - 1), label=st.sampled_from("01x"))
    def relabel(self, device, image, label):
        self.teach(device, {image: label})

    @precondition(lambda self: self.before)
    @rule(choice=st.integers(0, 1))
    def undo(self, choice):
        device = sorted(self.before)[choice % len(self.before)]
        self.learners[device].undo()
        self.changed(device, self.before[device])

    @rule(device=DEVICE)
    def merge(self, device):
        other = "ab".replace(device, "")
        self.learners[device].merge(self.root / device, self.root / other)
        ours = self.known[device]
        newer = {n: e for n, e in self.known[other].items() if e[1] > ours.get(n, ("", -1))[1]}
        self.changed(device, ours | newer)

    def teach(self, device, lesson):
        known = self.known[device]
        self.learners[device].learn([TAUGHT[n] for n in lesson], list(lesson.values()))
        if new := {
            n: (label, known.get(n, ("", -1))[1] + 1)
            for n, label in lesson.items()
            if known.get(n, ("",))[0] != label
        }:
            self.changed(device, known | new)

    def changed(self, device, known):
        self.before[device], self.known[device] = self.known[device], known
        state = Snapshot.from_manifest(self.root / device / "manifest.json")
        assert set(state.labels) == {label for label, _ in known.values()}
        labels = np.array([state.labels.index(label) for label, _ in known.values()])
        taught = features(0, EACH)[list(known)]
        stored = Statistics.from_arrays(state.read_arrays("statistics"))
        assert stored.counts.tolist() == np.bincount(labels).tolist()
        self.compare(device, state, stored, taught, labels)

    def compare(self, device, state, stored, taught, labels):
        fresh = stored.emptied()
        fresh.add(taught, labels)
        assert np.allclose(stored.means, fresh.means, atol=5e-3)
        for start, theirs in fresh.strips.items():
            assert np.abs(stored.strips[start] - theirs).max() < 1e-3 * theirs.max() + 1e-4

    def teardown(self):
        if hasattr(self, "root"):
            shutil.rmtree(self.root)


class AnyCommands(ExactCommands):
    @rule(device=DEVICE, label=st.sampled_from("34x"))
    def forget(self, device, label):
        known = self.known[device]
        if len(rest := {n: e for n, e in known.items() if e[0] != label}) < len(known):
            self.learners[device].forget(label)
            self.changed(device, rest)
            del self.before[device]

    @rule(device=DEVICE, old=st.sampled_from("4x"), new=st.sampled_from("03"))
    def rename(self, device, old, new):
        known = self.known[device]
        if moved := {n: (new, edits + 1) for n, (label, edits) in known.items() if label == old}:
            self.learners[device].rename(old, new)
            self.changed(device, known | moved)

    def compare(self, device, state, stored, taught, labels):
        for span in stored.spans:
            scatter = stored.block(span).scatter()
            np.linalg.cholesky(scatter + 1e-5 * scatter.max() * np.eye(len(scatter)))
        statistics = stored.emptied()
        statistics.add(taught, labels)
        fresh = solve(statistics, {"features": taught, "label": labels}, {}, None).readout
        # Each digit should get the label that most of its taught images now have.
        digit_of = np.array(list(self.known[device])) // EACH
        present = [d for d in range(CLASSES) if (digit_of == d).sum() > 1]
        expected = np.repeat([np.bincount(labels[digit_of == d]).argmax() for d in present], ASKED)
        asked = features(EACH, EACH + ASKED).reshape(CLASSES, ASKED, -1)[present]
        asked = np.concatenate(asked)
        ours = type(fresh)(**state.read_arrays("readout"))
        accuracies = [
            (readout.answer(asked)["probabilities"].argmax(1) == expected).mean()
            for readout in (ours, fresh)
        ]
        assert accuracies[0] >= accuracies[1] - 0.02


TestExactCommands, TestAnyCommands = ExactCommands.TestCase, AnyCommands.TestCase
TestExactCommands.settings = TestAnyCommands.settings = settings(
    max_examples=4, stateful_step_count=12
)


@pytest.mark.parametrize("damage", ["forget", "inexact merge"])
def test_a_correction_after_a_loss_swaps_no_classes(tmp_path, monkeypatch, damage):
    monkeypatch.setattr("edge_cl.classifier.classifier.SAMPLE_CAPACITY", 10)  # As in a large model.
    monkeypatch.setattr("edge_cl.classifier.classifier.clip_negative_eigenvalues", lambda _: None)
    learner, other = (Learner(tmp_path / n, method="frozen", image_size=SIDE) for n in "ab")
    learner.learn(TAUGHT, ["1", *TRUTH[1:]])
    if damage == "forget":
        learner.forget("4")
    else:
        other.learn(TAUGHT[: 3 * EACH], ["1", *TRUTH[1 : 3 * EACH]])
        assert not learner.merge(learner.path, other.path).exact
    before = learner.evaluate(*digits(range(4), EACH, 80)).accuracy
    assert learner.learn(TAUGHT[0], "0").corrected == 1
    assert learner.evaluate(*digits(range(4), EACH, 80)).accuracy >= before - 0.03
    state = Snapshot.from_manifest(learner.path / "manifest.json")
    values = np.linalg.eigvalsh(Statistics.from_arrays(state.read_arrays("statistics")).scatter())
    assert values.min() > -1e-5 * values.max()


def test_a_scatter_that_was_scaled_down_survives_corrections(tmp_path):
    """Format 1 stored such scatters after `forget`."""
    learner = Learner(tmp_path, method="frozen", image_size=SIDE)
    learner.learn(TAUGHT, ["1", "2", "3", *TRUTH[3:]])
    state = Snapshot.from_manifest(tmp_path / "manifest.json")
    statistics = Statistics.from_arrays(state.read_arrays("statistics"))
    statistics.replace_scatter(statistics.scatter() / 2)
    state.write_arrays("statistics", statistics.to_arrays())
    (tmp_path / "manifest.json").write_bytes(state.to_manifest())
    learner.learn(TAUGHT[:3], "0")
    afresh = Learner(tmp_path / "afresh", method="frozen", image_size=SIDE)
    afresh.learn(TAUGHT, TRUTH)
    ours, best = (each.evaluate(*digits(range(CLASSES), EACH, 80)) for each in (learner, afresh))
    assert ours.accuracy > best.accuracy - 0.05
