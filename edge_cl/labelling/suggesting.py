"""`suggest`: the images of a pool that are most worth a label."""

from contextlib import closing

import numpy as np

from edge_cl.backbones.pipeline import process, single_threaded_blas
from edge_cl.errors import EdgeCLError
from edge_cl.labelling.reports import Ranking, ReviewFiles, Suggestion
from edge_cl.labelling.shortlist import Shortlist
from edge_cl.labelling.viewing import Viewer
from edge_cl.settings import Options, check_range
from edge_cl.sources.item import Frame, Item, Skipped, nothing_usable
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Entry
from edge_cl.system.process_memory import release_freed_memory
from edge_cl.system.progress import with_bar

USUAL_COUNT = 20
GUESS = np.dtype([("label", np.int32), ("confidence", np.float64), ("unknown", bool)])


def suggest(
    folder: ModelFolder,
    options: Options,
    items: list[Item],
    count: int | None,
    files: ReviewFiles,
    *,
    progress: bool,
) -> Ranking[Suggestion]:
    check_range("count", count, 1, 10**9)
    _check_count(count, len(items), "")
    wanted = count or min(USUAL_COUNT, len(items))
    viewer = Viewer.open(folder, options, items, wanted)
    pool = _Pool(viewer, items, progress)
    if not pool.size:
        raise pool.why_empty()
    _check_count(count, pool.size, " to choose from; the rest are learnt, repeated or unreadable")
    with single_threaded_blas():
        places = pool.shortlist.best(wanted, viewer.taught)
    ranking = Ranking(map(pool.suggestion, places), pool.skipped)
    preprocessing, memory = viewer.preprocessing, viewer.compute.decoding
    del viewer, pool  # The sheet takes their memory.
    release_freed_memory()
    files.write(ranking, [items[place] for place in places], preprocessing, memory)
    return ranking


class _Pool:
    """The images that can be read and are not learnt, each picture once."""

    def __init__(self, viewer: Viewer, items: list[Item], progress: bool) -> None:
        self.size, self.shortlist = 0, Shortlist(viewer.capacity, len(items))
        self.skipped: list[Skipped] = []
        self._items, self._guesses = items, np.zeros(len(items), GUESS)
        self._labels = viewer.predictor.labels if viewer.predictor else None
        seen, scenes = viewer.ledger, {"": 0}  # Each video is a scene, and all the photos are one.
        reading = process(items, viewer.preprocessing, viewer.view, viewer.compute, seen)
        with closing(reading):
            outcomes = with_bar(reading, len(items), "Looking", show=progress)
            for place, (item, sample_id, row, problem) in enumerate(outcomes):
                if problem:
                    self.skipped.append(Skipped(item.path, problem))
                elif row and sample_id not in seen:
                    seen.add(sample_id, Entry(0, 0))
                    video = item.picture.video if isinstance(item.picture, Frame) else ""
                    scene = scenes.setdefault(video, len(scenes))
                    if self._labels:
                        chances, familiarity = row["probabilities"][0], row["familiarity"][0]
                        self._guesses[place] = chances.argmax(), chances.max(), familiarity < 1
                        row["probabilities"] = row["probabilities"].astype(np.float32)
                    self.shortlist.add(
                        row | {"place": np.array([place]), "scene": np.array([scene])}
                    )
                    self.size += 1

    def suggestion(self, place: int) -> Suggestion:
        path, (label, confidence, unknown) = self._items[place].path, self._guesses[place].item()
        if not self._labels:
            return Suggestion(path)
        return Suggestion(path, self._labels[label], min(confidence, 1.0), unknown)

    def why_empty(self) -> EdgeCLError:
        if len(self.skipped) == len(self._items):
            return nothing_usable(self.skipped)
        return EdgeCLError("The model has learnt every one of these images. Give it new ones.")


def _check_count(count: int | None, pool: int, which: str) -> None:
    if count and count > pool:
        raise EdgeCLError(
            f"--count is {count:,}, but the pool has only {pool:,} image{'s' * (pool > 1)}{which}. "
            "Ask for fewer, or add images."
        )
