"""From torch to ONNX graphs, in float or int8."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
import onnx
import torch

from ...features import wsst, wsst_images
from ...features.scalograms import Images
from ..graphs import Graph, runtime
from .architectures import Architecture
from .backbones import Backbone, pretrained

CALIBRATION_IMAGES = 32
# Scaling the pixels (Sub, Div) and the last pooling stay in float.
_INT8_OPERATORS = ["Conv", "Add", "Mul", "Relu", "MaxPool", "AveragePool", "Concat"]
_TURN = RLock()  # the exporter has global state


def frozen_graph(architecture: Architecture, weights: Path | None, size: int, int8: bool) -> Graph:
    """The pretrained network. It has seen no patient, so all folds share one."""
    with _TURN:
        return _frozen_graph(architecture, weights, weights and weights.stat().st_mtime, size, int8)


@lru_cache(maxsize=4)
def _frozen_graph(
    architecture: Architecture, weights: Path | None, _modified: object, size: int, int8: bool
) -> Graph:
    graph = exported(pretrained(architecture, weights), size)
    return quantised(graph, _generic_images(size)) if int8 else graph


def exported(backbone: Backbone, size: int) -> Graph:
    """The float graph, for one image at a time."""
    image = torch.zeros((1, size, size, 3), dtype=torch.uint8)
    with _TURN, _quiet():
        program = torch.onnx.export(
            backbone.cpu().eval(), (image,), input_names=["image"], dynamo=True, verbose=False
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes stack traces, which hold paths on the user's machine.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return Graph(model.SerializeToString())


def quantised(graph: Graph, images: Images) -> Graph:
    """The graph in int8, with the ranges that `images` reach."""
    runtime()
    from onnxruntime import quantization

    class Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
        left = iter(images)

        def get_next(self) -> dict[str, Images] | None:
            return next(({"image": image[None]} for image in self.left), None)

    model = onnx.load_model_from_string(graph.content)
    # The exporter has already folded the batch norms and inferred the shapes.
    quantization.quant_utils.add_pre_process_metadata(model)
    with _TURN, _quiet(), tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save_model(model, source)
        quantization.quantize_static(
            source,
            target,
            Examples(),
            op_types_to_quantize=_INT8_OPERATORS,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # With 8-bit weights, sums saturate on processors without VNNI, and results differ.
            reduce_range=True,
        )
        return Graph(target.read_bytes())


def _generic_images(size: int) -> Images:
    """Images of made-up pulses with echoes and noise, from faint to saturated."""
    random = np.random.default_rng(0)
    images = []
    for brightness in np.geomspace(0.2, 3, CALIBRATION_IMAGES):
        time_ps = 0.05 * np.arange(random.integers(256, 1500))
        arrivals_ps = random.uniform(0.1, 0.9, (3, 1)) * time_ps[-1]
        lags = (time_ps - arrivals_ps) / random.uniform(0.15, 0.6)
        pulse = [1, *random.uniform(-0.4, 0.4, 2)] @ (lags * np.exp(-(lags**2) / 2))
        pulse += random.normal(0, 10 ** random.uniform(-4, -1.5), len(pulse))
        limit = wsst(pulse, 0.05, bins=size).max() / brightness
        images.append(wsst_images(pulse, 0.05, size, limit))
    return np.array(images)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's and the quantiser's remarks on their own internals."""
    # They log to the root, which then gains a handler for good, unless it has one.
    root, sink = logging.getLogger(), logging.NullHandler()
    root.addHandler(sink)
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
        root.removeHandler(sink)
