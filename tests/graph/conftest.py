import pytest

from support.graphs import atc_ops, desc, profile_rows, write_atc

IMAGE, FEATURES, FILTER = (1, 3, 8, 8), (1, 32, 8, 8), (32, 3, 3, 3)


@pytest.fixture
def compiled_ops():
    """Two convolutions with an LRN between them, and a filter that is converted at run time."""
    plain, blocked = desc("NCHW", FEATURES), desc("NC1HWC0", (1, 2, 8, 8, 16), origin=FEATURES)
    return atc_ops(
        ("image", "Data", [], desc("NCHW", IMAGE, "DT_FLOAT")),
        ("narrow", "Cast", ["image"], desc("NCHW", IMAGE)),
        ("pack_image", "TransData", ["narrow"], desc("NC1HWC0", (1, 1, 8, 8, 16), origin=IMAGE)),
        ("filter", "Const", [], desc("NCHW", FILTER)),
        ("pack_filter", "TransData", ["filter"], desc("FRACTAL_Z", (9, 2, 16, 16), origin=FILTER)),
        ("conv1", "Conv2D", ["pack_image", "pack_filter"], blocked),
        ("leave", "TransData", ["conv1"], plain),
        ("trans_TransData_1_fused_lrn", "LRN", ["leave"], plain),
        ("return", "TransData", ["trans_TransData_1_fused_lrn"], blocked),
        ("conv2", "Conv2D", ["return"], blocked),
        ("unpack", "TransData", ["conv2"], plain),
        ("result", "NetOutput", ["unpack"], None),
    )


@pytest.fixture
def compiled(tmp_path, compiled_ops):
    return write_atc(tmp_path / "model.json", compiled_ops)


@pytest.fixture
def rows():
    """A profile with 4 TransData that take 1250 of the 5000 us outside communication."""
    plain, blocked = ("NCHW", (2, 20, 4, 4)), ("NC1HWC0", (2, 2, 4, 4, 16))
    weights, packed = ("NCHW", (20, 20, 1, 1)), ("FRACTAL_Z", (2, 2, 16, 16))
    kernels = [
        ("trans_TransData_0", "TransData", 10.125, [plain], [blocked]),
        ("trans_TransData_1", "TransData", 4.375, [weights], [packed]),
        ("Conv2D1", "Conv2D", 2000, [blocked, packed], [blocked]),
        ("trans_Cast_3trans_TransData_2", "TransData", 1200.25, [blocked], [plain]),
        ("aclnnRelu_ReluAiCore_Relu", "Relu", 50, [("FORMAT_ND", plain[1])], [plain]),
        ("hcom_allReduce__1_0_1", "hcom_allReduce_", 90000, [], []),
        ("aclnnPool_TransDataSpecial_TransData", "TransData", 35.25, [plain], [("NC1HWC0:1", blocked[1])]),
        ("aclnnPool_MaxPoolAiCore_MaxPoolV3", "MaxPoolV3", 1698.5, [blocked], [blocked]),
        ("aclnnCast_CastAiCore_Cast", "Cast", 1.5, [("ND", (7,))], [("ND", (7,))]),
    ]
    return list(profile_rows(kernels))
