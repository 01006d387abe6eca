#!/bin/sh
# Build a TensorRT engine from a file written by `edge-cl export --target tensorrt`.
# Run it on the device that will use the engine: engines do not move between GPUs or releases.
set -eu

if [ $# -lt 2 ]; then
    echo "Usage: $0 MODEL.onnx IMAGE_SIZE [LARGEST_BATCH]" >&2
    exit 2
fi
model=$1
shape="${2}x${2}x3"
# The hash in the name keeps an engine of an older export from being picked up.
engine="${model%.onnx}-$(sha256sum <"$model" | cut -c1-12).engine"

# No --fp16: it lets TensorRT move the pooled variances to half precision, where they cancel.
# JetPack keeps trtexec off the PATH.
PATH="$PATH:/usr/src/tensorrt/bin" trtexec --onnx="$model" --saveEngine="$engine" --int8 \
    --minShapes="image:1x$shape" --optShapes="image:1x$shape" --maxShapes="image:${3:-1}x$shape" >&2
echo "$engine"
