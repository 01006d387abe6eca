"""Bring small arrays to the training device without waiting for it."""

import numpy as np
import torch
from torch import Tensor


def upload(array: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    tensor = torch.from_numpy(array).to(dtype=dtype)
    # From ordinary memory, a copy first waits for all the GPU's work.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
