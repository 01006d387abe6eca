"""Pretrained networks: download, conversion to ONNX, and running them."""
