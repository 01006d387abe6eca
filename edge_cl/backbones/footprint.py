"""The sizes of a converted backbone, from which its memory and work follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Footprint:
    features: int
    embedding: int
    latent_bytes: int
    backbone_bytes: int
    top_bytes: int
    trained_bytes: int
    largest_activation_bytes: int  # This and the next are for one image.
    top_activation_bytes: int
    backbone_flops: int
    top_flops: int
