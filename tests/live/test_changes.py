"""`--changes` reports a state that has changed and held, and nothing else."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import digit, side_by_side, write_frames
from support import SIZE, photo

from edge_cl import Learner
from edge_cl.live.changes import StateTracker, answers_to_hold


def reported(answers, hold=3):
    """Each answer is a letter, or ? for an unknown one."""
    tracker = StateTracker(hold)
    states = [tracker.note(None if answer == "?" else answer, 0.9) for answer in answers]
    return [(state.state, state.label) for state in states if state]


@pytest.mark.parametrize(
    ("answers", "states"),
    [
        ("aaabaaa??aaabbaa", [("a", "a")]),
        ("aaabb?b", [("a", "a"), ("b", "b")]),
        ("aaa???aaa", [("a", "a"), ("unknown", "a"), ("a", "a")]),
        ("??????", [("unknown", None)]),
        ("ab", []),
    ],
)
def test_a_state_must_hold(answers, states):
    assert reported(answers) == states


@given(st.text("ab?", max_size=40), st.sampled_from("ab?"), st.integers(1, 5))
def test_it_ends_on_whatever_holds_and_never_repeats_itself(before, last, hold):
    states = [state for state, _ in reported(before + last * hold, hold)]
    assert states[-1] == last.replace("?", "unknown")
    assert all(map(str.__ne__, states, states[1:]))


def test_it_holds_for_two_seconds_of_a_camera():
    assert [answers_to_hold(None, fps) for fps in (None, 0.2, 5, 30)] == [3, 3, 10, 60]


def test_a_passer_by_reports_nothing_and_a_blocked_view_keeps_the_state(start, tmp_path):
    learner = Learner(tmp_path / "door", method="frozen", image_size=SIZE)
    frames = [side_by_side(digit(number, index)) for number in (0, 1) for index in range(10)]
    learner.learn(frames, ["shut"] * 10 + ["open"] * 10)
    shut, opened, blocked = frames[0], frames[10], side_by_side(photo("flower.jpg"))
    story = [*[shut] * 12, blocked, blocked, *[shut] * 5, opened, *[shut] * 5]
    story += [opened] * 12 + [blocked] * 12
    clip = write_frames(tmp_path / "clip.mp4", story)
    running = start(learner.path, "--camera", clip, "--fps", 10, "--changes", "--hold", 4)
    assert running.process.wait() == 0
    running.collector.join()
    changes = list(running.answers.queue)
    assert [(each["model"], each["state"], each["label"]) for each in changes] == [
        ("door", "shut", "shut"), ("door", "open", "open"), ("door", "unknown", "open"),
    ]  # fmt: skip
    _, opening, blocking = changes
    times = opening["time"], blocking["last_seen"], blocking["time"]
    assert sorted(times, key=datetime.fromisoformat) == list(times)
