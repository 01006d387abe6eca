import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from support import SIZE, write_digits

from edge_cl import Learner

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("EDGE_CL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip(
            "set EDGE_CL_DATA to the folder of image sets that docs/benchmarks.md describes"
        )
    return Path(folder)


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("train"), range(4), 0, 30)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("unseen"), range(4), 30, 50)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, train):
    """A model of four digits, for tests that only read it."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    Learner(folder, image_size=SIZE, device="cpu").learn(train)
    return folder


@pytest.fixture
def model(trained, tmp_path):
    return Path(shutil.copytree(trained, tmp_path / "model"))
