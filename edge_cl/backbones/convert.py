"""Convert a timm model to two ONNX graphs. Run as a program, so that its memory is given back."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch

from edge_cl.backbones import graphs
from edge_cl.backbones.cache import Converted
from edge_cl.backbones.patches import PatchTapped, patches_in
from edge_cl.backbones.reduced_resnet import ReducedResNet
from edge_cl.backbones.runtime import Session
from edge_cl.backbones.small_net import SmallNet
from edge_cl.backbones.survey import survey
from edge_cl.backbones.taps import Tapped
from edge_cl.backbones.tracing import trace
from edge_cl.backbones.trial import try_in_torch
from edge_cl.backbones.untrained import as_top, empty_trunk, seeded
from edge_cl.backbones.weights import load_pretrained
from edge_cl.catalogue import SMALL_NET, UNTRAINED, BackboneSpec
from edge_cl.errors import EdgeCLError
from edge_cl.store.files import write_whole
from edge_cl.system import subprocesses


def convert(spec: BackboneSpec) -> tuple[onnx.ModelProto, onnx.ModelProto, int]:
    """The backbone (image -> features, latent), the top (latent -> embedding), the grid's size."""
    if spec.name in UNTRAINED:
        with seeded(0):
            body = SmallNet() if spec.name == SMALL_NET else ReducedResNet(spec.image_size)
        top = as_top(body, spec.image_size, body.width, normalised=spec.name == SMALL_NET)
        return empty_trunk(spec.image_size), top, 0
    timm.layers.set_fused_attn(False)  # Plain attention traces to a graph with fewer shape sums.
    pretrained = load_pretrained(spec)
    example = torch.zeros((2, spec.image_size, spec.image_size, 3), dtype=torch.uint8)
    try:
        tapped = (Tapped if spec.depth else PatchTapped)(pretrained).eval()
        whole = trace(tapped, example, "image", ["features", "embedding"])
    except (RuntimeError, AssertionError, AttributeError) as error:
        raise EdgeCLError(
            f"The backbone {spec.name} cannot be converted at {spec.image_size} px: {error}"
        ) from error
    graph = whole.graph
    cuts = graphs.block_inputs(graph, "embedding") if spec.depth else [patches_in(graph)]
    if len(cuts) < spec.depth:
        raise EdgeCLError(
            f"The backbone {spec.name} has fewer than {spec.depth} blocks to train. "
            "Choose another, or a smaller --depth."
        )
    graphs.rename(graph, {cuts[spec.depth - 1]: "latent"})
    session = Session(graphs.with_outputs(graph, ["features", "latent", "embedding"]))
    features, latent, embedding = session.run(example.numpy())
    return (
        graphs.cut(graph, {"image": example.numpy()}, {"features": features, "latent": latent}),
        graphs.cut(graph, {"latent": latent}, {"embedding": embedding}),
        tapped.grid_features,
    )


def convert_into(spec: dict[str, Any], folder: str) -> None:
    wanted = BackboneSpec(**spec)
    backbone, top, grid = convert(wanted)
    image = np.zeros((1, wanted.image_size, wanted.image_size, 3), np.uint8)
    _, places, *_ = backbone.graph.output[1].type.tensor_type.shape.dim
    counts = {"grid": grid} if wanted.depth else {"patches": places.dim_value}
    footprint = json.dumps(asdict(survey(backbone, top, image)) | counts).encode()
    Path(folder).mkdir(exist_ok=True)
    contents = (backbone.SerializeToString(), top.SerializeToString(), footprint)
    for path, content in zip(Converted.at(Path(folder)), contents, strict=True):
        write_whole(path, content)
    if not wanted.is_catalogued:
        try_in_torch(folder)  # While torch is loaded anyway.


if __name__ == "__main__":
    subprocesses.serve(convert_into, logging.INFO)
