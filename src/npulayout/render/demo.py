"""The text of `npulayout demo`."""

from dataclasses import replace

from npulayout.analysis.demo import Example
from npulayout.analysis.diagnose import Diagnosis
from npulayout.render.diagnose import report
from npulayout.render.terminal import show


def _verdict(example: Example) -> str:
    return "yes" if example.passed else "NO"


def show_demo(horizon: Example, ascend: Example) -> None:
    show("The values and scales below are generated. No NPU is involved.\n")
    show("1. A Horizon J6 output of shape (1, 64, 112, 10) arrives in 458752 bytes. Why so many?\n")
    show("   layout = nl.strided((1, 64, 112, 10), 'int32', (458752, 7168, 64, 4))")
    show("   quant = nl.Quant(scales, axis=3)\n   nl.explain(layout, quant)\n")
    show(horizon.explanation)
    show("\n   nl.unpack(buffer, layout, quant=quant)\n")
    first = ", ".join(f"{value:.4f}" for value in horizon.values.flat[:4])
    show(f"{horizon.values.dtype} {horizon.values.shape}: {first}, ...")
    show(f"Equal to slicing and scaling in NumPy: {_verdict(horizon)}\n")
    show("2. An Ascend operator wants NCHW float32 as NC1HWC0 float16.\n")
    show("   layout = nl.layout('NC1HWC0', x.shape, 'float16')\n   packed = nl.pack(x, layout)\n")
    show(replace(ascend.explanation, notes=()))
    show("\n   nl.unpack(packed, layout, out_dtype='float32')\n")
    show(f"The round trip gives back the float16 values, and the bytes equal NumPy's: {_verdict(ascend)}")


def show_diagnosis(found: Diagnosis) -> None:
    show("\n3. An output looks like noise beside its float32 reference, and nothing says how it is stored.\n")
    show("   nl.diagnose(buffer, golden)\n")
    report(found, "out.bin")
