"""A new model's input size follows from its first images."""

import shutil

import pytest
from support import photo, write_video

from edge_cl import EdgeCLError, Learner
from edge_cl.backbones import cache
from edge_cl.budget.candidates import default_spec
from edge_cl.budget.memory_model import MB, Workload
from edge_cl.budget.planner import Planner
from edge_cl.budget.sizing import sources_of
from edge_cl.catalogue import Sources
from edge_cl.settings import Budget, Options
from edge_cl.sources.gather import gather
from edge_cl.system.machine import Machine

LAPTOP = Machine(None, False, 16_000 * MB, 4)


def size_for(source, machine=LAPTOP, **options):
    planner = Planner(Options(device="cpu", **options), machine, Workload(3, 0, 2), gather(source))
    return planner.plan(timed=False).settings.image_size


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CL_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("size", "crop", "kind"),
    [
        ((20, 32), None, Sources.SMALL),
        ((640, 360), None, Sources.USUAL),
        ((2000, 1500), None, Sources.USUAL),
        ((1920, 1080), None, Sources.WIDE),
        ((1920, 1080), "100,100,90,120", Sources.SMALL),
        ((1920, 1080), "0,0,0.25,0.5", Sources.USUAL),
    ],
)
def test_files_pictures_and_videos_are_sized_alike(tmp_path, empty_cache, size, crop, kind):
    picture = photo().resize(size)
    picture.save(tmp_path / "a.jpg")
    (tmp_path / "b.jpg").write_text("damaged")
    sources = [[tmp_path / "a.jpg", tmp_path / "b.jpg"], picture]
    if max(size) < 1000:
        sources.append(write_video(tmp_path / "a.mp4", picture, size=size))
    for source in sources:
        assert sources_of(gather(source), Options(crop=crop), Budget(), LAPTOP) is kind


def test_options_and_profiles_win_and_a_budget_buys_no_larger_size(train):
    assert size_for(train) == size_for(train, memory=200 * MB) == 128
    assert size_for(train, memory=4000 * MB) <= 128
    assert size_for(train, image_size=224) == size_for(train, profile="generic-cpu") == 224


def test_like_keeps_the_size_of_other_images(tmp_path, train):
    Learner(tmp_path / "a", method="frozen").learn(photo(), "temple")
    Learner(tmp_path / "b", like=tmp_path / "a").learn(train)
    assert Learner(tmp_path / "b").status().image_size == 224


def test_a_machine_that_cannot_convert_uses_the_size_that_it_has(tmp_path, monkeypatch, train):
    held = cache.converted(default_spec(Options())).backbone.parent
    shutil.copytree(held, tmp_path / held.name)
    monkeypatch.setenv("EDGE_CL_CACHE", str(tmp_path))
    assert size_for(train, Machine(None, False, 1000 * MB, 4)) == 224

    def fail(*_):
        raise EdgeCLError("Cannot download it.")

    monkeypatch.setattr(cache, "_convert", fail)
    assert size_for(train) == size_for(train, memory=200 * MB) == 224
