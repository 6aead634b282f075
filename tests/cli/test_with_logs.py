import io
import json
from pathlib import Path

import numpy as np
import pytest

LOG = """input[0]:
name: image
valid shape: (1,4,6,3)
aligned byte size: 128
tensor type: HB_DNN_TENSOR_TYPE_S8
quanti type: SCALE
stride: (128,32,3,1)
scale data: (0.5)
zero_point data: (0)

output[0]:
name: boxes
valid shape: (1,2,5,3)
aligned byte size: 160
tensor type: HB_DNN_TENSOR_TYPE_S32
quanti type: SCALE
stride: (160,80,16,4)
scale data: (0.5,0.25,2)
quantizeAxis: 3

output[1]:
name: /head/scores
valid shape: (1,7)
aligned byte size: 32
tensor type: HB_DNN_TENSOR_TYPE_F32
quanti type: NONE
stride: (32,4)
"""
CODES = np.arange(-20, 20, dtype=np.int32).reshape(1, 2, 5, 4)
BOXES = CODES[..., :3] * np.float32([0.5, 0.25, 2])


@pytest.fixture(autouse=True)
def files(shell):
    Path("info.txt").write_text(LOG)
    CODES.tofile("out.bin")


def test_explain_lists_a_log_or_shows_one_tensor(shell, monkeypatch):
    assert all(name in shell("explain info.txt").out for name in ("image", "boxes", "/head/scores"))
    assert "axis 3 is padded from 3 to 4" in shell("explain info.txt --tensor boxes").out
    assert "(1, 2, 5, 4)" in shell("explain out.bin --log info.txt").out
    for file in ("-", ""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LOG.encode())))
        assert json.loads(shell(f"explain {file} --tensor output.1 --json").out)["nbytes"] == 32


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", BOXES),
        ("--tensor boxes", BOXES),
        ("--tensor 1 --scale 3", CODES[..., :3] * 3),
        ("--zero-point 1", BOXES - np.float32([0.5, 0.25, 2])),
        ("--scale none", CODES[..., :3]),
        ("--out-dtype int32", CODES[..., :3]),
        ("--tensor boxes --flip 3 --scale 1", CODES[..., 2::-1]),
        ("--tensor boxes --strides 160,80,4,20 --scale 1", CODES.reshape(1, 2, 4, 5).swapaxes(2, 3)[..., :3]),
        ("--tensor boxes --format 5HD --axes NHWC --c0 4", BOXES),
    ],
)
def test_options_override_the_log(shell, options, expected):
    shell(f"unpack out.bin --log info.txt {options} -o y.npy")
    assert np.array_equal(np.load("y.npy"), expected)


def test_scales_that_are_cut_short_matter_only_when_they_are_needed(shell):
    Path("info.txt").write_text(LOG.replace("0.25,2)", "...)"))
    assert "cut short" in shell("unpack out.bin --log info.txt -o y.npy", 2).err
    assert "cut short" in shell("explain info.txt --tensor boxes").err
    shell("convert out.bin --log info.txt --to-format ND -o codes.npy")
    shell("unpack out.bin --log info.txt --scale 0.5,0.25,2 -o y.npy")
    assert np.array_equal(np.load("y.npy"), BOXES) and np.array_equal(np.load("codes.npy"), CODES[..., :3])


def test_pack_quantises_floats_and_leaves_codes_alone(shell):
    codes = np.arange(72, dtype=np.int8).reshape(1, 4, 6, 3)
    for array in (codes * np.float32(0.5), codes):
        np.save("x.npy", array)
        shell("pack x.npy --log info.txt -o x.bin")
        assert Path("x.bin").read_bytes() == np.pad(codes.reshape(4, 18), ((0, 0), (0, 14))).tobytes()
    assert "also the input" in shell("pack x.npy --log info.txt -o info.txt", 2).err


def test_convert_to_a_logged_layout(shell):
    np.save("x.npy", BOXES.astype(np.float32))
    shell("convert x.npy --format ND --to-log info.txt --to-tensor boxes -o x.bin")
    assert np.array_equal(np.fromfile("x.bin", np.int32).reshape(CODES.shape)[..., :3], CODES[..., :3])


def test_a_folder_from_hrt_model_exec(shell):
    Path("dump").mkdir()
    CODES.tofile("dump/model_infer_output_0_boxes.bin")
    np.savetxt("dump/model_infer_output_0_boxes.txt", BOXES.reshape(-1, 3), "%.9f")
    np.arange(7, dtype=np.float32).tofile("dump/model_infer_output_1__head_scores.bin")
    Path("dump/photo.jpg").write_bytes(b"\xff\xd8")
    outcome = shell("unpack dump --log info.txt -o all -j 1")
    assert "3 files converted" in outcome.out and "dequantised" in outcome.err
    for name in ("0_boxes.npy", "0_boxes.txt.npy"):
        assert np.array_equal(np.load(f"all/model_infer_output_{name}"), BOXES)
    assert np.array_equal(np.load("all/model_infer_output_1__head_scores.npy"), [np.arange(7)])
    shell("unpack dump --log info.txt --tensor output.1 -o one -j 2")
    assert [path.name for path in Path("one").glob("*.npy")] == ["model_infer_output_1__head_scores.npy"]
