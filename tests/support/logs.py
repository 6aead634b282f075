"""Prints an invented model as each tool would."""

import math
import pprint
from pathlib import Path
from typing import NamedTuple

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "logs"
_HORIZON = {"int8": "S8", "uint8": "U8", "int16": "S16", "int32": "S32", "float32": "F32"}
_OLDER_NUMBERS = {"int8": 8, "uint8": 9, "int16": 11, "int32": 14, "float32": 13}
_RKNN = {"int8": "INT8", "uint8": "UINT8", "int16": "INT16", "int32": "INT32", "float32": "FP32"}


class Tensor(NamedTuple):
    name: str
    io: str
    index: int
    dtype: str
    shape: tuple
    aligned: tuple
    scales: tuple

    @property
    def strides(self):
        return np.empty(self.aligned, self.dtype).strides

    @property
    def nbytes(self):
        return self.strides[0] * self.aligned[0]


def random_model(seed):
    rng = np.random.default_rng(seed)
    names = iter(
        rng.permutation(["x", "17", "/head/Conv_output_0", "onnx::Mul_3", "out:0", "scale", "a.b", "input"])
    )
    tensors = []
    for io in ("input", "output"):
        for index in range(rng.integers(1, 5)):
            dtype = str(rng.choice(list(_HORIZON)))
            shape = (int(rng.integers(1, 3)), *map(int, rng.integers(2, 20, 2)), int(rng.integers(21, 60)))
            count = 0 if dtype == "float32" else rng.choice([1, shape[3]])
            scales = tuple(int(each) / 1e6 for each in rng.integers(300, 90_000, count))
            tensors.append(Tensor(str(next(names)), io, index, dtype, shape, (*shape[:3], 64), scales))
    return tensors


def _listed(values, comma=","):
    return comma.join(map(str, values))


def _sides(model):
    return [(io, [each for each in model if each.io == io]) for io in ("input", "output")]


def hrt(model, legacy=False):
    lines = ["This model file has 1 model:", "[net]", "[model name]: net", '[model desc]: {"shape": [9, 9]}']
    for t in model:
        end = "," * legacy
        fields = [
            f"name: {t.name}",
            f"valid shape: ({_listed(t.shape)}{end})",
            f"aligned byte size: {t.nbytes}",
        ]
        fields += [
            f"tensor type: HB_DNN_TENSOR_TYPE_{_HORIZON[t.dtype]}",
            f"stride: ({_listed(t.strides)}{end})",
        ]
        fields += [f"quanti type: {'SCALE' if t.scales else 'NONE'}"]
        fields += [f"aligned shape: ({_listed(t.aligned)},)", "tensor layout: HB_DNN_LAYOUT_NHWC"] * legacy
        if t.scales:
            scales = f"{_listed(t.scales)}," if legacy else f"({_listed(t.scales)})"
            fields += [f"scale data: {scales}", "quantizeAxis: 3"]
        lines += ["", f"{t.io}[{t.index}]: ", *np.random.default_rng(t.nbytes).permutation(fields)]
    return "\n".join(lines)


def printf(model):
    lines = []
    for t in model:
        facts = {
            "sysMem.memSize": t.nbytes,
            "properties.validShape.dimensionSize": [*t.shape, *[0] * 6],
            "properties.tensorType": _OLDER_NUMBERS[t.dtype] - 6,
            "properties.quantiType": int(bool(t.scales)),
            "properties.scale.scaleData": list(t.scales),
            "properties.stride": [*t.strides, *[0] * 6],
        }
        lines += [f"{t.io}_tensor.{key} is : {value}" for key, value in facts.items()]
    return "\n".join(lines)


def printf_by_element(model):
    def each_tensor(line):
        return [f"{t.io}_tensors[{t.index}].properties.{text}" for t in model for text in line(t)]

    return "\n".join(
        each_tensor(lambda t: [f"validShape.dimensionSize[{i}] = {n}" for i, n in enumerate(t.shape)])
        + each_tensor(lambda t: [f"stride[{i}] = {n}" for i, n in enumerate(t.strides)])
        + each_tensor(lambda t: [f"tensorType = {_OLDER_NUMBERS[t.dtype]}", "tensorLayout = 0"])
        + each_tensor(lambda t: [f"scale.scaleData[{i}] = {n}" for i, n in enumerate(t.scales)])
    )


def c_sample(model):
    text = "Model info:\nmodel_name: net"
    for io, tensors in _sides(model):
        text += f"{io.title()} count: {len(tensors)}"
        for t in tensors:
            text += f"{io}[{t.index}]: tensorLayout: 0 tensorType: {_OLDER_NUMBERS[t.dtype]} "
            text += f"validShape:({_listed(t.shape, ', ')}, ), alignedShape:({_listed(t.aligned, ', ')}, )\n"
    return text


def pyeasy(model):
    inputs, outputs = (
        [f"tensor type: {t.dtype}\ndata type: {t.dtype}\nlayout: NHWC\nshape: {t.shape}" for t in tensors]
        for _, tensors in _sides(model)
    )
    return "\n".join([*inputs, str(len(outputs)), *outputs, "image shape: (1080, 1920, 3)"])


def model_zoo(model):
    return "\n".join(f"{t.io}[{t.index}], name={t.name}, type={t.dtype}, shape={t.shape}" for t in model)


def ros(model):
    lines = ["Model Info:", "name: net."]
    for io, tensors in _sides(model):
        lines.append(f"[{io}]")
        for t in tensors:
            kind = f"HB_DNN_TENSOR_TYPE_{_HORIZON[t.dtype]}"
            lines.append(f" - ({t.index}) Layout: NHWC, Shape: {list(t.shape)}, Type: {kind}.")
    return "\n".join(lines)


def hbm_dicts(model):
    lines = []
    for io, tensors in _sides(model):
        types = ", ".join(f"{t.name!r}: <hbDNNDataType.{_HORIZON[t.dtype]}: 0>" for t in tensors)
        lines += [
            f"{io}_names: { ({'net': [t.name for t in tensors]}) }",
            f"{io}_dtypes: {{'net': {{{types}}}}}",
        ]
        for plural, field in (("shapes", "shape"), ("strides", "strides")):
            values = {"net": {t.name: list(getattr(t, field)) for t in tensors}}
            lines += [f">>> pprint(model.{io}_{plural})", pprint.pformat(values, width=30)]
    return "\n".join(lines)


def hbm_sections(model):
    def quant(t):
        kind, scales = "SCALE" if t.scales else "NONE", np.float32(t.scales)
        return f"{t.name}:\n    quanti_type: {kind}\n    quantize_axis: 3\n    scale_data: {scales}"

    sections = {
        "Names": lambda t: f"- {t.name}",
        "Tensor Shapes": lambda t: f"{t.name} -> shape: {list(t.shape)}",
        "Descriptions": lambda t: f'{t.name} -> desc: {{"shape": [9], "type": "int8"}}',
        "Tensor Types": lambda t: f"{t.name} -> dtype: {_HORIZON[t.dtype]}",
        "Quantization Info": quant,
        "Tensor Stride": lambda t: f"{t.name} -> stride: {list(t.strides)}",
    }
    return "\n".join(
        f"=== {io.title()} {title} ===\nnet:\n" + "".join(f"  {line(t)}\n" for t in tensors)
        for io, tensors in _sides(model)
        for title, line in sections.items()
    )


def rknn(model, headings=True):
    lines = []
    for io, tensors in _sides(model):
        lines += [f"{io} tensors:"] * headings
        for t in tensors:
            count = math.prod(t.shape)
            lines.append(
                f"  index={t.index}, name={t.name}, n_dims=4, dims={list(t.shape)}, n_elems={count}, "
                f"size={count * np.dtype(t.dtype).itemsize}, fmt=NHWC, type={_RKNN[t.dtype]}, "
                f"qnt_type=AFFINE, zp=0, scale={(*t.scales, 1)[0]:f}"
            )
    return "\n".join([*lines, "model input height=64, width=64, channel=3", "scale=0.5 dst_box=(0 0 63 63)"])


def rknn_table(model):
    lines = ["ID  User  Tensor  DataType  OrigShape  NativeShape | [Start End) Size"]
    for number, t in enumerate(model):
        batch, channels, height, width = t.shape
        native = (batch, -(-channels // 8), height, width, 8)
        size = math.prod(native) * np.dtype(t.dtype).itemsize
        shapes = f"({_listed(t.shape)}) ({_listed(native)})"
        memory = f"0x00000040*{size + 64:#010x} {size:#010x}"
        lines.append(f"{number}  Conv  {t.name}  {_RKNN[t.dtype]}  {shapes} | {memory}")
    return "\n".join(f"D RKNN: [09:00:00.001] {line}" for line in lines)


# Each with the fields that it prints, beside the shape and the type.
DIALECTS = {
    "hrt ucp": (hrt, "name io index strides nbytes scales"),
    "hrt legacy": (lambda model: hrt(model, legacy=True), "name io index strides nbytes scales"),
    "printf": (printf, "io index strides nbytes scales"),
    "printf by element": (printf_by_element, "io index strides scales"),
    "c sample": (c_sample, "io index"),
    "pyeasy": (pyeasy, "io index"),
    "model zoo": (model_zoo, "name io index"),
    "ros": (ros, "io index"),
    "hbm dicts": (hbm_dicts, "name io index strides"),
    "hbm sections": (hbm_sections, "name io index strides scales"),
    "rknn": (rknn, "name io index"),
    "rknn without headings": (lambda model: rknn(model, headings=False), "name io index"),
    "rknn table": (rknn_table, "name"),
}
