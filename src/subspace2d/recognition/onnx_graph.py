"""The encoders and the whitening as ONNX operators. Each function mirrors its NumPy original."""

import math
from copy import copy
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from subspace2d import __version__
from subspace2d.core.arrays import FloatArray, flatten, spans, to_numpy
from subspace2d.core.multilinear import MultilinearMap
from subspace2d.datasets.preprocessing import to_grey
from subspace2d.recognition import descriptor
from subspace2d.recognition.colors import BINS, ColorHistogram
from subspace2d.recognition.descriptor import Descriptor, Geometry
from subspace2d.recognition.encoders import Subspace, Transformer, TransformerEncoder
from subspace2d.recognition.views import View
from subspace2d.solvers.sign_codes import ROUNDING, block_index

Value: TypeAlias = str
"""The name of a tensor in the graph."""

INPUT, OUTPUT = "images", "vectors"
_OPSET, _IR_VERSION = 18, 8
_TINY = 1e-30
_MOST_WEIGHTS = 2**28


class Graph:
    """Collects operators. Calling it adds one, whose inputs are values or constants."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError(
                "Exporting needs the package onnx. Install subspace2d's extra 'onnx', or: "
                "pip install onnx"
            ) from error
        self.shape, self._onnx = shape, onnx
        self.images: Value = INPUT
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def constant(self, values: ArrayLike) -> Value:
        """Add integers as int64, and other numbers as float32."""
        array, name = np.asarray(values), f"c{len(self._constants)}"
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def __call__(self, operator: str, *inputs: Value | ArrayLike, **attributes: object) -> Value:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = f"v{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [name], **attributes))  # type: ignore[arg-type, unused-ignore]
        return name

    def cast(self, value: Value, kind: str) -> Value:
        """Convert to "FLOAT" or "INT64"."""
        return self("Cast", value, to=getattr(self._onnx.TensorProto, kind))

    def over_pixels(self, reduction: str, images: Value) -> Value:
        """Reduce each image to one number, keeping the axes."""
        return self(reduction, images, list(range(1, len(self.shape) + 1)))

    def in_grey(self) -> "Graph":
        """The same graph, for operators that are to take its images in grey."""
        if len(self.shape) == 2:
            return self
        other = copy(self)
        other.shape, other.images = self.shape[:2], self("MatMul", INPUT, to_grey(np.eye(3)))
        return other

    def between(self, left: ArrayLike, images: Value, right: ArrayLike) -> Value:
        """The product of three matrices."""
        return self("MatMul", self("MatMul", left, images), right)

    def over(self, value: Value, divisor: Value) -> Value:
        """Divide by what may be zero where the value is."""
        return self("Div", value, self("Max", divisor, _TINY))

    def serialised(self, output: Value, width: int) -> bytes:
        """The checked model, from a batch of images to ``output``."""
        helper, real = self._onnx.helper, self._onnx.TensorProto.FLOAT
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [output], [OUTPUT])],
            "subspace2d",
            [helper.make_tensor_value_info(INPUT, real, ["n", *self.shape])],
            [helper.make_tensor_value_info(OUTPUT, real, ["n", width])],
            self._constants,
        )
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="subspace2d",
            producer_version=__version__,
        )
        self._onnx.checker.check_model(model)
        return model.SerializeToString()


def _levelled(g: Graph, images: Value) -> Value:
    return g("Sub", images, g.over_pixels("ReduceMin", images))


def _unit_peak(g: Graph, images: Value) -> Value:
    return g.over(images, g.over_pixels("ReduceMax", images))


def _unit_gain(g: Graph, level: bool) -> Value:
    images = _levelled(g, g.images) if level else g.images
    return g.over(images, g("Sqrt", g.over_pixels("ReduceMean", g("Mul", images, images))))


def _code_histograms(g: Graph, working: Value, encoder: Descriptor, plan: Geometry) -> Value:
    size = [len(side) for side in plan.resize]
    maps, margin, cells = encoder.filters.shape[1], descriptor.PATCH // 2, math.prod(plan.cells)
    responses = _unit_peak(g, working)
    for bank in encoder.filters:
        alone = g("Reshape", responses, [-1, 1, *size])
        padded = g("Pad", alone, [0, 0, margin, margin] * 2, mode="edge")
        responses = g("Conv", padded, bank[:, None])
    bits = g.cast(g("Greater", responses, ROUNDING), "FLOAT")
    codes = g("Flatten", g("Conv", bits, 2.0 ** np.arange(maps).reshape(1, -1, 1, 1)))
    bins = g("Add", g.cast(codes, "INT64"), block_index(tuple(size), plan.cells).ravel() << maps)
    zeros = g("ConstantOfShape", g("Concat", g("Shape", bins, end=1), [cells << maps], axis=0))
    ones = g("Expand", 1.0, g("Shape", bins))
    counts = g("ScatterElements", zeros, bins, ones, axis=1, reduction="add")
    counts = g("Reshape", counts, [-1, maps, cells, 1 << maps])
    return g("Sqrt", g("MatMul", plan.code_windows, counts))


def _edge_histograms(g: Graph, working: Value, plan: Geometry) -> Value:
    down, along = g("MatMul", plan.slope[0], working), g("MatMul", working, plan.slope[1].T)
    slopes = g("Concat", *(g("Unsqueeze", slope, [1]) for slope in (down, along)), axis=1)
    strength = g("Sqrt", g("Add", g("ReduceSumSquare", slopes, [1]), descriptor.FAINT**2))
    votes = g("Conv", g("Div", slopes, strength), plan.directions[..., None, None])
    votes = g("Mul", g("Pow", g("Max", votes, descriptor.FAINT), 4.0), strength)
    pooled = g("Flatten", g.between(plan.edge_windows[0], votes, plan.edge_windows[1].T))
    return g("Sqrt", g("Div", pooled, g("ReduceSum", pooled, [1])))


def _descriptor(g: Graph, encoder: Descriptor) -> Value:
    plan = descriptor.geometry(g.shape, encoder.window)
    resized = g.between(plan.resize[0], _unit_peak(g, _levelled(g, g.images)), plan.resize[1].T)
    working = g("Sqrt", g("Add", _unit_peak(g, _levelled(g, resized)), descriptor.DARKEST))
    codes = g("MatMul", _code_histograms(g, working, encoder, plan), encoder.basis)
    edges = g("Mul", _edge_histograms(g, working, plan), encoder.edge_gain)
    parts = g("Flatten", g("Sub", codes, encoder.offsets)), g("Sub", edges, encoder.edge_offset)
    limit = float(descriptor.LEVELS)
    return g("Clip", g("Round", g("Concat", *parts, axis=1)), -limit, limit)


def _color_histograms(g: Graph) -> Value:
    n_pixels = g.shape[0] * g.shape[1]
    levels = g("Mul", _unit_peak(g, g("Relu", g.images)), BINS - 1.0)
    planes = g("Transpose", g("Reshape", levels, [-1, 1, n_pixels, 3]), perm=[3, 0, 1, 2])
    distances = g("Abs", g("Sub", planes, np.arange(BINS, dtype=float)[:, None]))
    shares = g("Relu", g("Sub", 1.0, distances))
    red, green, blue = (g("Gather", shares, channel) for channel in range(3))
    both = g(
        "Reshape",
        g("Mul", g("Unsqueeze", red, [2]), g("Unsqueeze", green, [1])),
        [-1, BINS**2, n_pixels],
    )
    counts = g("Flatten", g("MatMul", both, g("Transpose", blue, perm=[0, 2, 1])))
    return g("Pow", g("Div", counts, float(n_pixels)), 0.25)


def _two_sided(g: Graph, images: Value, fitted: MultilinearMap) -> Value:
    blocks = []
    for modes, mean in zip(fitted.blocks, fitted.means, strict=True):
        block = g("Sub", images, to_numpy(mean))
        if 0 in modes:
            block = g("MatMul", to_numpy(fitted.bases[0].vectors).T, block)
        if 1 in modes:
            block = g("MatMul", block, to_numpy(fitted.bases[1].vectors))
        blocks.append(g("Flatten", g("Transpose", block, perm=[0, 2, 1])))
    return g("Concat", *blocks, axis=1)


def linear(g: Graph, images: Value, method: Transformer) -> Value:
    """Add a linear projection: by its two bases if they are all of it, or else as one matrix."""
    trial = np.random.default_rng(0).uniform(0, 255, (2, *g.shape))
    expected = np.asarray(method.transform(trial))

    def is_right(features: FloatArray) -> bool:
        tolerance = 1e-5 * np.abs(expected).max()
        return features.shape == expected.shape and np.allclose(features, expected, 0, tolerance)

    fitted = getattr(method, "_map", None)
    is_plain = fitted is not None and len(g.shape) == 2 and fitted.mean.shape == g.shape
    if fitted is not None and is_plain and is_right(fitted.projector(np.float64)(trial)):
        return _two_sided(g, images, fitted)
    pixels, name = math.prod(g.shape), type(method).__name__
    not_linear = f"{name} is not linear. The default encoder and linear projections export."
    offset, double = np.asarray(method.transform(np.stack([0 * trial[0], 2 * trial[0]])))
    if not np.allclose(offset + double, 2 * expected[0], 0, 1e-5 * np.abs(expected).max()):
        raise ValueError(not_linear)
    if pixels * len(offset) > _MOST_WEIGHTS:
        raise ValueError(f"{name} would take over 1 GB as a matrix. Use fewer components.")
    units = (
        255 * np.eye(span.stop - span.start, pixels, span.start) for span in spans(pixels, 256)
    )
    responses = [method.transform(unit.reshape(-1, *g.shape)) for unit in units]
    matrix = (np.concatenate(responses) - offset) / 255
    if not is_right(flatten(trial) @ matrix + offset):
        raise ValueError(not_linear)
    return g("Gemm", g("Flatten", images), matrix, offset)


def _features(g: Graph, view: View) -> Value:
    g = g if view.encoder.takes_color else g.in_grey()
    match encoder := view.encoder:
        case ColorHistogram():
            return _color_histograms(g)
        case Descriptor():
            return _descriptor(g, encoder)
        case TransformerEncoder(transformer=Subspace(left, right)):
            return g("Flatten", g.between(left.T, _unit_gain(g, encoder.level), right))
        case TransformerEncoder(takes="unit gain"):
            features = linear(g, _unit_gain(g, encoder.level), encoder.transformer)
            return features if encoder.emphasis is None else g("Mul", features, encoder.emphasis)
    raise ValueError(
        "Only the default encoder, colours and linear projections export, and not a network, "
        "another library's transformer, or a whole filter cascade, which is also the default of a "
        "model of format 1. Train again with the default."
    )


def embedding(g: Graph, views: list[View]) -> Value:
    """Add what `Recognizer.embed` does to images of the model's size."""
    parts = []
    for view in views:
        centred, rows = g("Sub", _features(g, view), view.centre), g.constant(view.whitening.rows)
        mixed = g("MatMul", g("Gemm", centred, rows, transB=1), view.whitening.root)
        whitened = g("Sub", centred, g("MatMul", mixed, rows))
        unit = g.over(whitened, g("ReduceL2", whitened, [1]))
        parts.append(g("Mul", unit, view.weight**0.5))
    ranges = g("Sub", *(g(reduction, INPUT, [1, 2]) for reduction in ("ReduceMax", "ReduceMin")))
    is_not_blank = g("Sign", g("ReduceMax", g("Flatten", ranges), [1]))
    return g("Mul", g("Concat", *parts, axis=1), is_not_blank)
