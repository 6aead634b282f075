"""Hashes of what Huawei's own converters produce."""

import hashlib
import json

import numpy as np
import pytest

import npulayout as nl
from support import oracle


@pytest.fixture(scope="module")
def vectors(cases):
    """Each entry with its input and its parameters."""
    loaded = []
    for vector in json.loads((cases / "ascend" / "vectors.json").read_text())["vectors"]:
        values = (np.arange(np.prod(vector["shape"])) * 7 + 1) % 127 + 1
        array = values.astype(oracle.element_type(vector["dtype"])).reshape(vector["shape"])
        params = {"c0": vector["c0"], "groups": vector["groups"] if vector["groups"] > 1 else None}
        params = {name: value for name, value in {**params, **vector.get("params", {})}.items() if value}
        loaded.append((vector, array, params))
    assert len(loaded) >= 175
    return loaded


def test_pack_gives_the_vendors_bytes_and_unpack_undoes_it(vectors):
    for vector, array, params in vectors:
        layout = nl.layout(
            vector["format"], array.shape, array.dtype, axes=vector["logical_format"], **params
        )
        packed = nl.pack(array, layout)
        assert list(packed.shape) == vector["storage_shape"], vector["id"]
        assert hashlib.sha256(packed.tobytes()).hexdigest() == vector["sha256"], vector["id"]
        assert np.array_equal(nl.unpack(packed, layout), array), vector["id"]


def test_the_oracle_gives_the_vendors_bytes(vectors):
    for vector, array, params in vectors:
        placed = oracle.place(vector["format"], array.shape, array.dtype, vector["logical_format"], **params)
        assert list(placed.storage_shape) == vector["storage_shape"], vector["id"]
        assert hashlib.sha256(placed.pack(array).tobytes()).hexdigest() == vector["sha256"], vector["id"]
