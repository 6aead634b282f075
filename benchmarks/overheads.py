"""What a call, an import and a conversion's temporaries cost: python -m benchmarks.overheads."""

import argparse
import subprocess
import sys

import numpy as np

import npulayout as nl
from benchmarks.timing import interleaved

_PEAK_MEMORY = """
import resource, numpy as np, npulayout as nl
shape = ({batch}, 70, 128, 128)
array, layout = np.ones(shape, np.float32), nl.layout("NC1HWC0", shape, "int8")
out, quant = np.ones(layout.nbytes, np.uint8), nl.Quant(np.linspace(0.1, 1, 70), axis=1)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
nl.pack(array, layout, quant=quant, out=out)
nl.unpack(out, layout, quant=quant, out=array)
print(array.nbytes >> 20, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""


def small_call(rounds):
    values = np.ones((1, 20, 4, 4), np.float16)
    layout = nl.layout("NC1HWC0", values.shape, values.dtype)

    def transposed(padded):
        return np.ascontiguousarray(padded.reshape(1, 2, 16, 4, 4).transpose(0, 1, 3, 4, 2))

    def zeros_then_assign():
        padded = np.zeros((1, 32, 4, 4), np.float16)
        padded[:, :20] = values
        return transposed(padded)

    rivals = {
        "np.pad": lambda: transposed(np.pad(values, [(0, 0), (0, 12), (0, 0), (0, 0)])),
        "np.zeros and assignment": zeros_then_assign,
    }
    times = interleaved({"ours": lambda: nl.pack(values, layout), **rivals}, rounds)
    for name in rivals:
        print(f"(1,20,4,4) pack: {times['ours'] / times[name]:.2f} times NumPy's {name}, then transpose")


def import_time(rounds):
    def importing(modules):
        return lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)

    times = interleaved({"ours": importing("npulayout"), "floor": importing("numpy, ml_dtypes")}, rounds)
    print(f"import npulayout: {times['ours'] / times['floor']:.2f} times import numpy, ml_dtypes")


def extra_memory(batches):
    for batch in batches:
        size, extra = subprocess.check_output(
            [sys.executable, "-c", _PEAK_MEMORY.format(batch=batch)]
        ).split()
        print(f"pack and unpack of {int(size)} MB: peak resident memory grows by {float(extra):.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    small_call(1 if quick else 21)
    import_time(1 if quick else 21)
    extra_memory([8] if quick else [16, 400])


if __name__ == "__main__":
    main()
