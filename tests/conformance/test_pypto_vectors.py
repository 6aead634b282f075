"""Hashes of what PyPTO's own reference function produces."""

import hashlib
import json

import numpy as np
import pytest

from npulayout import pypto
from support import oracle

TARGETS = {
    "NCHW2NC1HWC0": 2,
    "NCDHW2NDC1HWC0": 3,
    "NCHW2Fractal_Z": 4,
    "NCDHW2Fractal_Z_3D": 5,
    "NC1HWC02NCHW": 0,
    "NDC1HWC02NCDHW": 0,
}


@pytest.mark.filterwarnings("ignore::npulayout.AssumptionWarning")
def test_transdata_gives_the_vendors_bytes(cases):
    vectors = json.loads((cases / "ascend" / "pypto-vectors.json").read_text())
    assert {vector["conversion"] for vector in vectors} == set(TARGETS)
    for vector in vectors:
        values = (np.arange(np.prod(vector["shape"])) * 7 + 1) % 127 + 1
        array = values.astype(oracle.element_type(vector["dtype"])).reshape(vector["shape"])
        target = TARGETS[vector["conversion"]]
        channels = None if target else vector["out_shape"][1]
        result = pypto.transdata(array, target, vector["group"], channels=channels)
        assert result.shape == vector["out_shape"], vector
        assert hashlib.sha256(np.asarray(result).tobytes()).hexdigest() == vector["sha256"], vector
