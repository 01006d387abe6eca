import site
import subprocess
import sys
import venv

import pytest
from support import REPOSITORY, SMALL, write_digits


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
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


@pytest.mark.parametrize("own_photos", [False, True])
def test_the_demo_keeps_its_first_classes(own_photos, tmp_path):
    folder = [write_digits(tmp_path, range(3), 0, 12)] if own_photos else []
    last_lesson = call(sys.executable, REPOSITORY / "examples/demo.py", *folder).splitlines()[-1]
    assert all(float(share.rstrip("%")) > 80 for share in last_lesson.split()[-2:])
