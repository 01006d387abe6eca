"""The peer that keeps every photo: MobileNetV3-L, fine-tuned offline from stride 8.

Usage: fine_tuning.py DATA_SET SIZE EPOCHS RATE LEAST_SIDE MIRROR
"""

import json
import math
import sys
import time
from pathlib import Path

import timm
import torch
from folders import normalised, read, stored_size
from torch.nn import functional

BATCH, FIRST_TRAINED_STAGE = 32, 3
data, (size, epochs, rate, least_side, mirror) = Path(sys.argv[1]), map(json.loads, sys.argv[2:])


def augmented(images: torch.Tensor) -> torch.Tensor:
    """A random crop, with a slight turn and a change of contrast."""

    def uniform(*shape: int) -> torch.Tensor:
        return 2 * torch.rand(len(images), *shape) - 1

    side, turn = least_side + (1 - least_side) * torch.rand(len(images)), 0.12 * uniform()
    shift, sign = uniform(2) * (1 - side[:, None]), uniform().sign() if mirror else 1
    cos, sin = side * turn.cos(), side * turn.sin()
    matrices = torch.stack([sign * cos, -sin, shift[:, 0], sign * sin, cos, shift[:, 1]], 1)
    grid = functional.affine_grid(matrices.view(-1, 2, 3), list(images.shape), False)
    images = functional.grid_sample(images, grid, "bilinear", "border", False)
    images = images * (1 + 0.3 * uniform(1, 1, 1)) + 0.3 * uniform(1, 1, 1)
    return images.contiguous(memory_format=torch.channels_last)


torch.manual_seed(0)
classes = len(list((data / "train").iterdir()))
network = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True, num_classes=classes)
torch.nn.init.zeros_(network.classifier.weight)  # timm's random start wrecks the layers below.
network.to(memory_format=torch.channels_last)
for part in (network.conv_stem, network.bn1, network.blocks[:FIRST_TRAINED_STAGE]):
    part.requires_grad_(False).eval()
precision = torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())

started, held = time.perf_counter(), stored_size(data / "train", size)
images, labels = read(data / "train", held)
weights = [weight for weight in network.parameters() if weight.requires_grad]
optimiser = torch.optim.AdamW(weights, rate, weight_decay=0.05, fused=True)
steps = math.ceil(len(labels) / BATCH)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * steps, pct_start=0.2)
for _ in range(epochs):
    for batch in torch.randperm(len(labels)).tensor_split(steps):
        inputs = augmented(normalised(images[batch], size))
        with precision:
            logits = network(inputs)
        functional.cross_entropy(logits.float(), labels[batch], label_smoothing=0.1).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
report = {"images": len(labels), "images_per_second": len(labels) / (time.perf_counter() - started)}

network.eval()
images, labels = read(data / "test", held)
with torch.no_grad(), precision:
    answers = torch.cat([network(normalised(part, size)).argmax(1) for part in images.split(BATCH)])
print(json.dumps(report | {"accuracy": float((answers == labels).float().mean())}))
