"""Subsets of an image set, written as CSV manifests."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.cluster import AgglomerativeClustering

FOLDS = 3


def by_class(folder: Path) -> dict[str, list[Path]]:
    return {entry.name: sorted(entry.resolve().iterdir()) for entry in sorted(folder.iterdir())}


def write_manifest(path: Path, classes: dict[str, list[Path]]) -> Path:
    with path.open("w", newline="") as file:
        rows = [(image, label) for label, images in classes.items() for image in images]
        csv.writer(file).writerows([("path", "label"), *rows])
    return path


def sample(classes: dict[str, list[Path]], each: int, seed: int) -> dict[str, list[Path]]:
    rng = np.random.default_rng(seed)
    return {label: list(rng.permutation(images)[:each]) for label, images in classes.items()}


def scene_folds(classes: dict[str, list[Path]]) -> list[tuple[dict, dict]]:
    """(train, validation) pairs in which photos of one scene stay on one side.

    A random split of grocery's training set scores 99%, since each shelf was shot many times.
    Clustering each class by colour separates the shelves.
    """
    fold_of = {}
    for index, images in enumerate(classes.values()):
        clusters = AgglomerativeClustering(FOLDS).fit_predict([_colours(path) for path in images])
        fold_of |= dict(
            zip(images, np.random.default_rng(index).permutation(FOLDS)[clusters], strict=True)
        )

    def side(fold: int, held_out: bool) -> dict:
        return {
            label: [path for path in images if (fold_of[path] == fold) == held_out]
            for label, images in classes.items()
        }

    return [(side(fold, False), side(fold, True)) for fold in range(FOLDS)]


def tail_split(classes: dict[str, list[Path]], train: int, validation: int) -> tuple[dict, dict]:
    return (
        {label: images[:train] for label, images in classes.items()},
        {label: images[-validation:] for label, images in classes.items()},
    )


def _colours(path: Path) -> np.ndarray:
    pixels = np.asarray(Image.open(path).convert("RGB").resize((32, 32))).reshape(-1, 3)
    return np.sqrt(np.bincount(pixels // 43 @ [36, 6, 1], minlength=216))
