"""Notes and next steps are true, and lead somewhere."""

import re

import numpy as np
import pytest

import npulayout as nl

GOLDEN = np.random.default_rng(0).standard_normal((1, 20, 6, 10)).astype(np.float32)


@pytest.fixture
def folders(tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "out.npy", GOLDEN)
    return tmp_path / "a", tmp_path / "b"


def test_only_a_level_tensor_is_said_to_flatter_the_cosine():
    level = 5 + GOLDEN / 100
    assert "vary little" in " ".join(nl.compare(level[:, ::-1], level).notes)
    assert nl.compare(GOLDEN * 20, GOLDEN).notes == ()


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (0, 3, 1, 2)])
def test_the_options_offered_for_another_axis_order_work(cli, folders, order):
    actual, golden = (folder / "out.npy" for folder in folders)
    np.save(actual, GOLDEN.transpose(order))
    status, _, error = cli("compare", actual, golden)
    assert status == 2
    assert cli("compare", actual, golden, *re.search(r"--format \w+ --axes \w+", error)[0].split())[0] == 0


def test_a_scale_given_for_the_wrong_side_is_pointed_out():
    codes = np.rint(GOLDEN / 0.05).astype(np.int8)
    assert "swap the two" in " ".join(nl.compare(GOLDEN, codes, quant=nl.Quant(0.05)).notes)


@pytest.mark.parametrize(
    ("text", "count", "passed"),
    [
        ("Outputs of run 3, on the board", 1, True),
        ("# the scores of each class\nnan inf 1e-3", 2, True),
        ("1.5 2.5 oops 3.5", 2, False),
    ],
)
def test_prose_in_a_folder_is_skipped_but_damaged_numbers_are_not(folders, text, count, passed):
    for folder in folders:
        (folder / "notes.txt").write_text(text)
    results = nl.compare_many(*folders)
    assert (len(results.pairs), results.passed) == (count, passed)


def test_an_empty_folder_is_not_blamed_on_names(folders):
    (folders[1] / "out.npy").unlink()
    with pytest.raises(nl.Error, match=r"golden holds no tensor\. Check the paths"):
        nl.compare_many(*folders)


def test_one_long_name_does_not_widen_the_tables(cli, tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, **{"block/" * 50 + "Add": GOLDEN, "head": GOLDEN})
    for _, out, _ in (cli("compare", path, path), cli("precision", path)):
        assert "block/Add" in out
        assert max(map(len, out.splitlines())) < 200
