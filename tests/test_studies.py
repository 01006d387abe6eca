"""`python bench`, run in a copy of the repository so that it changes no real page."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import REPOSITORY

from edge_cl import Learner


@pytest.fixture
def copy(tmp_path):
    root = tmp_path / "repository"
    for folder in ("bench", "docs"):
        shutil.copytree(REPOSITORY / folder, root / folder)
    shutil.copy(REPOSITORY / "README.md", root)
    return root


@pytest.fixture
def sets(tmp_path, train, unseen):
    """A data folder in which scanned digits stand for the meters' ones."""
    for name, images in (("train", train), ("test", unseen)):
        shutil.copytree(images, tmp_path / "sets/meter-digits" / name)
    return tmp_path / "sets"


def bench(root, *arguments):
    command = [sys.executable, root / "bench", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def shown(root):
    """The text of each page, and the points of the picture."""
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    points = ElementTree.parse(root / "docs/frontier.svg").findtext(".//{*}description")
    return {page.relative_to(root): page.read_bytes() for page in pages} | {"picture": points}


def results(root):
    return {path.stem: json.loads(path.read_bytes()) for path in root.glob("bench/results/*.json")}


def test_the_docs_show_the_results(copy):
    done = bench(copy, "--docs")
    assert done.returncode == 0, done.stderr
    assert shown(copy) == shown(REPOSITORY), "run `python bench --docs`"


def test_every_study_is_listed_and_documented():
    done, page = bench(REPOSITORY), (REPOSITORY / "docs/benchmarks.md").read_text("utf-8")
    assert done.returncode == 0, done.stderr
    listed = {line.split()[0] for line in done.stdout.splitlines() if " min " in line}
    assert listed == {path.stem for path in REPOSITORY.glob("bench/studies/*.py")}
    assert set(results(REPOSITORY)) <= listed
    assert not [name for name in listed if f"`{name}`" not in page and f"bench {name}" not in page]


def test_a_case_replaces_its_own_rows_though_another_fails(copy, sets, tmp_path):
    case = "meter-digits-frozen"
    other = {"case": "parking-frozen", "data": "parking", "accuracy": 0.5, "machine": "another"}
    (copy / "bench/results/learning.json").write_text(json.dumps([other | {"case": case}, other]))

    done = bench(copy, f"learning:parking-frozen,{case}", "--data", sets)

    assert done.returncode == 1
    assert done.stderr.strip().endswith("learning:parking-frozen")
    learner = Learner(tmp_path / "model", method="frozen")
    learner.learn(sets / "meter-digits/train", order="given")
    accuracy = learner.evaluate(sets / "meter-digits/test").accuracy
    new, kept = results(copy)["learning"]
    assert (new["case"], new["accuracy"], kept) == (case, pytest.approx(accuracy, abs=1e-4), other)
    line = f"| meter-digits | {new['learner']} | 3 | {new['accuracy']:.1%} |"
    assert line in (copy / "docs/benchmarks.md").read_text("utf-8")


def test_no_save_only_prints(copy, sets):
    done = bench(copy, "learning:meter-digits-frozen", "--data", sets, "--no-save")
    assert json.loads(done.stdout)["images"] == 120
    assert (results(copy), shown(copy)) == (results(REPOSITORY), shown(REPOSITORY))


@pytest.mark.parametrize("choice", ["learnin", "learning:grocer"])
def test_a_misspelt_choice_is_named_before_anything_runs(sets, choice):
    done = bench(REPOSITORY, "learning:meter-digits-frozen", choice, "--data", sets, "--no-save")
    assert (done.returncode, done.stdout) == (2, "")
    assert f" {choice.split(':')[-1]}. Choose from" in done.stderr
