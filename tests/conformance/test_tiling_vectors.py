"""The vendor's own tilings: our copies of their schemes give the same fields, and `check` reads them."""

import json
import math

import pytest

from npulayout import tiling
from npulayout.core.dtypes import bits, resolve_dtype
from npulayout.tiling.structs import parse_struct
from npulayout.tiling.vendor import SCHEMES, Launch

CHIP = "910B1"


@pytest.fixture(scope="module")
def vectors(cases):
    return json.loads((cases / "tiling" / "tiling-vectors.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def tilings(vectors):
    return [case for case in vectors if case["scheme"] != "tiling_data_layout"]


def shape_of(case):
    given = case["inputs"]
    if "rows" in given:
        return given["rows"], given["cols"]
    return (given.get("total_length") or given["block_length"],)


def checked(case, fields=None):
    given = case["inputs"]
    return tiling.check(
        case["expected"] if fields is None else fields,
        shape_of(case),
        given["dtype"],
        CHIP,
        cores=given.get("cores", 1),
        tile_length=given.get("main_tile_length"),
        inputs=given.get("ub_data_number", 2) - 1,
        double_buffer=given.get("buffer_num", 2) == 2,
    )


def test_named_schemes_give_the_vendors_fields(tilings):
    assert {case["scheme"] for case in tilings} == set(SCHEMES)
    for case in tilings:
        given = case["inputs"]
        block = 256 // bits(resolve_dtype(given["dtype"]))
        launch = Launch(
            math.prod(shape_of(case)),
            block,
            given.get("cores", 1),
            given.get("main_tile_length") or given.get("ub_block_num", 0) * block,
            given.get("tile_num", 0),
            given.get("buffer_num", 1),
            given.get("ub_bytes", 0),
            given.get("ub_data_number", 0),
            given.get("cols", 1),
            given.get("axis", 0),
        )
        expected = {name: value for name, value in case["expected"].items() if name != "mode"}
        assert SCHEMES[case["scheme"]](launch) == (None if case.get("vendor_inconsistent") else expected), (
            case["id"]
        )


def test_each_scheme_is_recognised_from_json_and_from_a_log(tilings):
    for case in tilings:
        log = "\n".join(f"[INFO] {name} = {value}" for name, value in case["expected"].items())
        report = checked(case)
        assert report.scheme == case["scheme"], case["id"]
        assert checked(case, json.dumps(case["expected"])).findings == report.findings
        assert checked(case, log).findings == report.findings


def test_missed_and_overrun_elements_agree(tilings):
    for case in tilings:
        derived, report = case.get("derived", {}), checked(case)
        assert report.missed_elements == derived.get("elements_missed", 0), case["id"]
        if derived:
            overruns = [each for each in report.findings if each.kind == "overrun"]
            assert len(overruns) == bool(derived["elements_past_end"]), case["id"]
            assert all(f", {derived['elements_past_end']} element" in each.message for each in overruns)


def test_only_the_known_defects_are_errors(tilings):
    errors = {
        case["id"]: {each.kind for each in checked(case).findings if each.severity == "error"}
        for case in tilings
    }
    assert {name: kinds for name, kinds in errors.items() if kinds} == {
        "t05": {"overlap"},
        "t07": {"ub-overflow"},
        "t08": {"ub-overflow"},
        "t12": {"gap"},
        "t13": {"gap", "uint32-wrap"},
        "t35": {"gap"},
    }


def test_plans_share_work_as_the_current_vendor_scheme_does(tilings):
    balanced = [case for case in tilings if case["scheme"] in ("former_tail", "big_small_core")]
    assert balanced
    for case in balanced:
        expected, given = case["expected"], case["inputs"]
        if expected.get("tailLength") == 0:
            continue  # The vendor launches idle cores here, and a plan does not.
        names = "big_small" if "blockDim" in expected else "former_tail"
        plan = tiling.plan(shape_of(case), given["dtype"], CHIP, cores=given["cores"], names=names)
        shares = [
            name
            for name in expected
            if "Tile" not in name and "TailData" not in name and name != "tileDataNum"
        ]
        assert [plan.fields[name] for name in shares] == [expected[name] for name in shares], case["id"]


def test_struct_offsets_and_sizes(vectors):
    layouts = [case for case in vectors if case["scheme"] == "tiling_data_layout"]
    assert layouts
    for case in layouts:
        members = "".join(
            f"TILING_DATA_FIELD_DEF({kind}, {name});" for kind, name in case["inputs"]["fields"]
        )
        struct = parse_struct(f"BEGIN_TILING_DATA_DEF(T) {members} END_TILING_DATA_DEF;")
        assert [offset for _, offset, _ in struct.scalars] == case["expected"]["offsets"]
        assert struct.size == case["expected"]["size"]
