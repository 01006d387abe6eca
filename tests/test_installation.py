import site
import subprocess
import sys
import venv

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from support import REPOSITORY, SMALL, write_digits

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_does_the_main_job(origin, tmp_path, train):
    environment = tmp_path / "environment"
    venv.create(environment)
    # The dependencies, which take gigabytes, are borrowed; a .pth file does not pass on edge-cl.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        site.getsitepackages()[0]
    )
    package = f"git+{REPOSITORY.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, REPOSITORY)
        package = next(tmp_path.glob("*.whl"))
    python = environment / "bin/python"
    call(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", package)
    assert str(environment) in call(
        python, "-c", "import edge_cl; print(edge_cl.__file__)", cwd=tmp_path
    )
    call(environment / "bin/edge-cl", "learn", "shop", train, *SMALL, cwd=tmp_path)
    answers = call(environment / "bin/edge-cl", "predict", "shop", train / "2", cwd=tmp_path)
    assert {line.split("\t")[1] for line in answers.splitlines()} == {"2"}


@pytest.mark.parametrize("own_photos", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_demo_keeps_its_first_classes(own_photos, tmp_path):
    folder = [write_digits(tmp_path, range(3), 0, 12)] if own_photos else []
    last_lesson = call(sys.executable, REPOSITORY / "examples/demo.py", *folder).splitlines()[-1]
    assert all(float(share.rstrip("%")) > 80 for share in last_lesson.split()[-2:])


def declared():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    requirements = [Requirement(line) for group in groups for line in group]
    return [each for each in requirements if each.name != project["name"]]


def pins(name, python):
    lines = (REPOSITORY / name).read_text().splitlines()
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    return {
        canonicalize_name(pin.name): Version(next(iter(pin.specifier)).version)
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate(environment)
    }


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
def test_the_lock_holds_what_the_project_asks_for(python):
    locked = pins("requirements.lock", python)
    for wanted in declared():
        if not wanted.marker or wanted.marker.evaluate({"python_version": python}):
            version = locked.get(canonicalize_name(wanted.name))
            assert version and version in wanted.specifier, f"run `make lock` for {wanted}"


def test_the_oldest_pins_are_the_declared_floors():
    floors = {
        canonicalize_name(wanted.name): Version(Version(floor.version).base_version)
        for wanted in declared()
        for floor in wanted.specifier
        if floor.operator == ">="
    }
    assert pins("tests/oldest-constraints.txt", "3.10") == floors
