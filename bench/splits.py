"""Subsets of an image set, each as the files of its classes."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

FOLDS = 3
SETS = ("grocery", "meter-digits", "traffic-signs", "parking", "sign-digits", "cifar100")
Classes = dict[str, list[Path]]


def by_class(folder: Path) -> Classes:
    return {entry.name: sorted(entry.resolve().iterdir()) for entry in sorted(folder.iterdir())}


def flat(classes: Classes) -> tuple[list[Path], list[str]]:
    """The images, and the label of each."""
    pairs = [(image, label) for label, images in classes.items() for image in images]
    return [image for image, _ in pairs], [label for _, label in pairs]


def only(classes: Classes, labels: list[str]) -> Classes:
    return {label: classes[label] for label in labels}


def without(classes: Classes, labels: list[str]) -> Classes:
    return {label: images for label, images in classes.items() if label not in labels}


def every(classes: Classes, step: int) -> Classes:
    return {label: images[::step] for label, images in classes.items()}


def write_manifest(path: Path, classes: Classes) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *zip(*flat(classes), strict=True)])
    return path


def sample(classes: Classes, each: int, seed: int) -> Classes:
    rng = np.random.default_rng(seed)
    return {label: list(rng.permutation(images)[:each]) for label, images in classes.items()}


def as_arrays(
    classes: Classes, count: int, rng: np.random.Generator, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and class numbers of `count` images, drawn from all classes or `among` some."""
    paths, names = flat(classes)
    labels = np.unique(names, return_inverse=True)[1]
    allowed = np.arange(len(paths)) if among is None else np.flatnonzero(np.isin(labels, among))
    drawn = rng.permutation(allowed)[:count]
    return np.stack([Image.open(paths[n]).convert("RGB") for n in drawn]), labels[drawn]


def scene_folds(classes: Classes) -> list[tuple[dict, dict]]:
    """(train, validation) pairs in which photos of one scene stay on one side.

    A random split of grocery's training set is far too easy, as each shelf was shot many times.
    Clustering each class by colour separates the shelves.
    """
    from sklearn.cluster import AgglomerativeClustering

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


def validation_pair(data: Path, taught: int, asked: int, fold: int = 0) -> tuple[dict, dict]:
    """About this many images of `train` to teach, and to ask about from other scenes."""
    classes = by_class(data / "train")
    if data.name == "grocery":
        sides = scene_folds(classes)[fold]
    else:
        # Names start with a track or a meter. Parking's end in a place, and CIFAR's are mixed up.
        key = (lambda path: path.stem[::-1]) if data.name in ("parking", "cifar100") else None
        parts = {c: np.array_split(sorted(images, key=key), FOLDS) for c, images in classes.items()}
        rest = {c: [*np.concatenate(own[:fold] + own[fold + 1 :])] for c, own in parts.items()}
        sides = rest, {c: list(own[fold]) for c, own in parts.items()}
    train, validation = (
        sample(side, -(-most // len(classes)), seed=fold)
        for side, most in zip(sides, (taught, asked), strict=True)
    )
    return train, validation


def tail_split(classes: Classes, train: int, validation: int) -> tuple[dict, dict]:
    return (
        {label: images[:train] for label, images in classes.items()},
        {label: images[-validation:] for label, images in classes.items()},
    )


def _colours(path: Path) -> np.ndarray:
    pixels = np.asarray(Image.open(path).convert("RGB").resize((32, 32))).reshape(-1, 3)
    return np.sqrt(np.bincount(pixels // 43 @ [36, 6, 1], minlength=216))
