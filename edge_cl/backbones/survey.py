"""Measure a backbone's sizes and FLOPs, by running its graphs once and looking at every tensor."""

import numpy as np
import onnx

from edge_cl.backbones import graphs, latents
from edge_cl.backbones.runtime import Session
from edge_cl.backbones.windows import window_share
from edge_cl.catalogue import Footprint


def survey(backbone: onnx.ModelProto, top: onnx.ModelProto, image: np.ndarray) -> Footprint:
    below = _all_tensors(backbone, image)
    above = _all_tensors(top, below["latent"])
    trained = set(graphs.dense_weight_names(top.graph))
    return Footprint(
        features=below["features"].size,
        embedding=above["embedding"].size,
        latent_bytes=sum(column.nbytes for column in latents.compress(below["latent"]).values()),
        backbone_bytes=backbone.ByteSize(),
        top_bytes=top.ByteSize(),
        trained_bytes=sum(len(c.raw_data) for c in top.graph.initializer if c.name in trained),
        largest_activation_bytes=max(below[name].nbytes for name in _computed(backbone)),
        top_activation_bytes=sum(above[name].nbytes for name in _computed(top)),
        backbone_flops=_flops(backbone, below),
        top_flops=_flops(top, above),
        window_share=window_share(top.SerializeToString(), image.shape[1]),
    )


def _computed(model: onnx.ModelProto) -> list[str]:
    """The tensors that take memory of their own."""
    views = ("Identity", "Constant", "Reshape", "Transpose", "Split", "Squeeze")
    return [node.output[0] for node in model.graph.node if node.op_type not in views]


def _all_tensors(model: onnx.ModelProto, example: np.ndarray) -> dict[str, np.ndarray]:
    graph = model.graph
    names = [name for node in graph.node for name in node.output]
    values = dict(zip(names, Session(graphs.with_outputs(graph, names)).run(example), strict=True))
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    return {graph.input[0].name: example, **weights, **values}


def _flops(model: onnx.ModelProto, tensors: dict[str, np.ndarray]) -> int:
    """Two for each multiply-add of the convolutions and matrix products.

    `torch.utils.flop_counter` gives the same totals, but only for a graph that runs in torch, and
    `frozen` accepts backbones that do not.
    """
    total = 0
    for node in model.graph.node:
        if node.op_type == "Conv":
            total += 2 * tensors[node.output[0]].size * tensors[node.input[1]][0].size
        elif node.op_type in ("MatMul", "Gemm"):
            total += 2 * tensors[node.output[0]].size * tensors[node.input[0]].shape[-1]
    return total
