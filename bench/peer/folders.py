"""Decoded images for the peers that keep every photo."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image


def read(folder: Path, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """uint8 (N, 3, size, size), and class numbers."""
    paths = sorted(folder.glob("*/*"))

    def decoded(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize((size, size)))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        images = torch.from_numpy(np.stack(list(pool.map(decoded, paths)))).permute(0, 3, 1, 2)
    return images, torch.tensor(np.unique([p.parent.name for p in paths], return_inverse=True)[1])


def stored_size(folder: Path, size: int) -> int:
    """Images that are far smaller than the input are enlarged batch by batch, to save memory."""
    return size if len(list(folder.glob("*/*"))) < 10_000 else size // 4


def normalised(images: torch.Tensor, size: int) -> torch.Tensor:
    mean, spread = (
        255 * torch.tensor(values).view(3, 1, 1)
        for values in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    images = (images - mean) / spread
    if images.shape[2] != size:
        images = torch.nn.functional.interpolate(images, size, mode="bicubic")
    return images.contiguous(memory_format=torch.channels_last)
