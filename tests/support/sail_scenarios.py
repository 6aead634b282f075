"""Runs a SAIL scenario: a list of calls with their expected results."""

import builtins
from pathlib import Path

import numpy as np
import pytest

from npulayout import Error, sail

_FUNCTIONS = {
    "Tensor": sail.Tensor,
    "len": len,
    "int": int,
    "list": list,
    "read_text": lambda name: Path(name).read_bytes().decode(),
    "read_hex": lambda name: Path(name).read_bytes().hex(),
}


def run(steps, handle):
    """Files go to the current folder."""
    variables = {"h": handle}
    for step in steps:
        if "del" in step:
            del variables[step["del"]]
        elif "raises" in step:
            with pytest.raises(_exception(step["raises"])) as caught:
                _call(step, variables)
            assert isinstance(caught.value, Error), step
        else:
            variables[step.get("let", "_")] = _call(step, variables)
            if "expect" in step:
                _check(variables[step.get("let", "_")], _value(step["expect"], variables), step)


def _call(step, variables):
    owner, _, name = step["call"].rpartition(".")
    function = getattr(variables[owner], name) if owner else _FUNCTIONS[name]
    arguments = [_value(each, variables) for each in step.get("args", [])]
    return function(
        *arguments, **{key: _value(each, variables) for key, each in step.get("kwargs", {}).items()}
    )


def _value(value, variables):
    if isinstance(value, str) and value.startswith("$"):
        return variables[value[1:]]
    if not isinstance(value, dict):
        return value
    if "Dtype" in value:
        return sail.Dtype[value["Dtype"]]
    array = np.array(value["array"], value["dtype"])
    return array.T if value.get("transpose") else array


def _exception(name):
    if name == "any":
        return Exception
    return getattr(sail, name.removeprefix("sail."), None) or getattr(builtins, name)


def _check(actual, expected, step):
    assert type(actual) is type(expected), (step, actual)
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True, err_msg=str(step))
    else:
        assert actual == expected, (step, actual)
