"""Frigate's recipe: a frozen MobileNetV2 and a head of 128 units, trained anew at each lesson.

Usage: frigate_recipe.py DATA_SET SIZE. Each image's features are worked out once, not in every
epoch, which favours it. `lesson_seconds` is the head's training alone, and `recalls` is by class.
"""

import json
import sys
import time
from pathlib import Path

import timm
import torch
from folders import normalised, read, stored_size
from torch import nn

EPOCHS, BATCH, RATE, UNITS = 50, 16, 1e-3, 128
data, size = Path(sys.argv[1]), int(sys.argv[2])
network = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True, num_classes=0).eval()
network.to(memory_format=torch.channels_last)


def features_of(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = read(folder, stored_size(data / "train", size))
    precision = torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())
    with torch.no_grad(), precision:
        return torch.cat([network(normalised(x, size)).float() for x in images.split(8)]), labels


torch.manual_seed(0)
started = time.perf_counter()
features, labels = features_of(data / "train")
classes, head_started = 1 + int(labels.max()), time.perf_counter()
head = nn.Sequential(nn.Linear(features.shape[1], UNITS), nn.ReLU(), nn.Linear(UNITS, classes))
optimiser = torch.optim.Adam(head.parameters(), RATE, fused=True)
torch.set_flush_denormal(True)  # Adam's averages for dead units would slow every step.
threads = torch.get_num_threads()
torch.set_num_threads(1)  # Faster, for so small a step.
for _ in range(EPOCHS):
    for batch in torch.randperm(len(labels)).split(BATCH):
        nn.functional.cross_entropy(head(features[batch]), labels[batch]).backward()
        optimiser.step()
        optimiser.zero_grad()
ended = time.perf_counter()
report = {"images": len(labels), "images_per_second": len(labels) / (ended - started)}

torch.set_num_threads(threads)
features, labels = features_of(data / "test")
is_right = (head(features).argmax(1) == labels).float()
report |= {"accuracy": float(is_right.mean()), "lesson_seconds": ended - head_started}
print(
    json.dumps(report | {"recalls": [float(is_right[labels == n].mean()) for n in range(classes)]})
)
