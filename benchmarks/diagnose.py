"""How often `diagnose` is right, for each kind of fault, and how long it takes.

The targets: 98% right, 90% in each kind, no false `match` or `layout`, a median under 50 ms up to 200,000
elements, and under 5 s at 10 million. Seeds below 2000 were used in development, so the default is above.
`--real` downloads ResNet-18, and needs torch and huggingface_hub.
"""

import argparse
import statistics
import sys
import time
from collections import Counter

import numpy as np

import npulayout as nl
from support.faults import KINDS, grade, make_case
from support.goldens import smooth

LARGE_KINDS = (
    "match",
    "named format",
    "strides",
    "per-channel scales",
    "start offset",
    "damage",
    "unrelated",
)


def resnet_activations():
    """The input and output of each ReLU of the trained model, for a synthetic image."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch.nn import functional

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    maps = []

    def convolved(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    def relu(x):
        maps.extend((x.numpy(), x.relu().numpy()))
        return x.relu()

    random = np.random.default_rng(0)
    image = smooth(random, (1, 3, 112, 112), 1) + 0.3 * random.standard_normal((1, 3, 112, 112))
    x = functional.max_pool2d(relu(convolved(torch.tensor(image).float(), "conv1", "bn1", 2)), 3, 2, 1)
    for name in (f"layer{layer}.{block}" for layer in range(1, 5) for block in range(2)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = relu(convolved(x, f"{name}.conv1", f"{name}.bn1", stride))
        skip = convolved(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x
        x = relu(convolved(y, f"{name}.conv2", f"{name}.bn2") + skip)
    return maps


def run(title, kinds, seeds, **options):
    """Prints a table, and returns the number of false claims."""
    print(f"\n{title}\n{'kind':26}{'cases':>6}{'right':>8}{'false':>7}{'median ms':>11}{'worst ms':>10}")
    all_grades, all_times, failures = Counter(), [], []
    for kind in kinds:
        grades, times = Counter(), []
        for seed in seeds:
            case = make_case(kind, seed, **options)
            began = time.perf_counter()
            found = nl.diagnose(case.buffer, case.golden)
            times.append(time.perf_counter() - began)
            grades[mark := grade(case, found)] += 1
            if mark != "right":
                failures.append(f"{mark}: {kind}, seed {seed}: {case.label} gave {found.verdict}")
        show_row(kind, grades, times)
        all_grades, all_times = all_grades + grades, all_times + times
    show_row("all", all_grades, all_times)
    print(*failures, sep="\n")
    return all_grades["false"]


def show_row(name, grades, times):
    right, median, worst = grades["right"] / len(times), 1e3 * statistics.median(times), 1e3 * max(times)
    print(f"{name:26}{len(times):6}{right:8.1%}{grades['false']:7}{median:11.1f}{worst:10.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one case of each kind, and no large ones")
    parser.add_argument("--cases", type=int, default=40, help="cases of each kind")
    parser.add_argument("--large", type=int, default=1, help="cases of each kind at 10 million elements")
    parser.add_argument("--seed", type=int, default=2000, help="the first seed")
    parser.add_argument("--real", action="store_true", help="add activations of timm/resnet18.a1_in1k")
    options = parser.parse_args()
    cases, large = (1, 0) if options.quick else (options.cases, options.large)
    seeds = range(options.seed, options.seed + cases)
    nl.diagnose(np.arange(64.0), np.arange(64.0))
    false = run("Synthetic tensors of 300 to 200,000 elements", KINDS, seeds) if cases else 0
    if options.real:
        unsuited = ("grouped weights", "colour order")
        kinds = [kind for kind, recipe in KINDS.items() if 4 in recipe.ranks and kind not in unsuited]
        false += run(
            "ResNet-18 activations", kinds, seeds[: max(cases // 2, 1)], activations=resnet_activations()
        )
    if large:
        false += run(
            "10 million elements", LARGE_KINDS, range(options.seed, options.seed + large), elements=10**7
        )
    sys.exit(1 if false else 0)


if __name__ == "__main__":
    main()
