import io
import json
import shlex
import struct

import pytest

GELU = ("--shape", "3,4,224,224", "--dtype", "fp16", "--chip", "910B3")
FORUM = ("formerNum=0", "tailNum=8", "formerLength=75264", "tailLength=75264")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_failed_check_prints_a_repair_that_passes_and_a_command_that_runs(cli, tmp_path):
    failed = cli("tile", "check", *FORUM, *GELU, "--temps", 2)
    assert failed.status == 1
    repair, command = failed.out.split("This tiling fits")[1].split("For its code, run: ")
    assert cli("tile", "check", repair.partition("\n")[2], *GELU, "--temps", 2).status == 0
    assert cli(*shlex.split(command)[1:]).status == 0
    assert "kCores = 8;" in (tmp_path / "op" / "my_op_tiling_math.h").read_text()


def test_plan_shows_the_picture_and_the_budget(cli):
    out = " ".join(cli("tile", "plan", *GELU, "--cores", 2, "--temps", 1).out.split())
    assert f"1 tail {'-' * 24}{'#' * 24} [301056, 602112)" in out
    assert "temporaries 1 37664 37664 total 188320" in out


def test_the_picture_marks_an_overrun(cli):
    out = cli(
        "tile", "check", "blockLength=64", "--cores", 2, "--shape", 96, "--dtype", "fp16", "--chip", "910B3"
    ).out
    assert "#" * 12 + "!" * 12 in out


@pytest.mark.parametrize("extra", [(), ("--names", "big-small"), ("--op", "layer-norm")])
def test_a_plans_json_is_accepted_by_check(cli, tmp_path, monkeypatch, extra):
    text = cli("tile", "plan", *GELU, *extra, "--json").out
    (tmp_path / "plan.json").write_text(text)
    op = extra if "--op" in extra else ()
    report = json.loads(cli("tile", "check", "plan.json", *GELU, *op, "--json").out)
    assert (report["ok"], report["findings"], report["assumptions"]) == (True, [], [])
    assert report["ub_bytes"] == json.loads(text)["ub_bytes"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert cli("tile", "check", "-", *GELU).out.startswith("OK")


def test_raw_bytes_with_a_header(cli, tmp_path):
    (tmp_path / "t.h").write_text("struct T { uint32_t formerNum, tailNum, formerLength, tailLength; };")
    (tmp_path / "t.bin").write_bytes(struct.pack("<4I", 0, 8, 75264, 75264))
    outcome = cli("tile", "check", "t.bin", "--struct", "t.h", *GELU, "--json")
    assert (outcome.status, json.loads(outcome.out)["ub_bytes"]) == (1, 602112)


def test_matmul(cli):
    arguments = ("--dtype", "fp16", "--chip", "910B3", "--op", "matmul")
    assert "L0B 256 x 64 x 2 x 2 65536 65536" in " ".join(
        cli("tile", "plan", "--shape", "1024,4096,4096", *arguments).out.split()
    )
    plan = cli("tile", "plan", "--shape", "100,200,300", *arguments, "--bias", "--json").out
    assert cli("tile", "check", plan, "--shape", "100,300", *arguments).status == 0


def test_emit_keeps_an_edited_kernel(cli, tmp_path):
    command = ("tile", "plan", *GELU, "--emit", "op", "--name", "Gelu")
    assert cli(*command).status == cli(*command).status == 0
    kernel = tmp_path / "op" / "gelu_kernel.cpp"
    kernel.write_text("my work")
    assert (cli(*command).status, kernel.read_text()) == (2, "my work")
    assert cli(*command, "--force").status == 0
    assert "KernelGelu" in kernel.read_text()


def test_sweep(cli):
    command = ("tile", "sweep", "former_tail_legacy", "--chip", "910B1", "--lengths", "1500..1600,9")
    outcome = cli(*command, "--dtype", "fp16, int8", "--cores", "8", "--cores", "48")
    assert outcome.status == 1
    assert "Smallest failing case: 9 elements of float16 on 48 cores" in outcome.out
    passed = cli(*command, "--cores", "1..16", "--json")
    assert (passed.status, json.loads(passed.out)["checked"]) == (0, 102 * 16)


def test_chips_and_a_described_chip(cli):
    assert "910B3 910_9372 40 20 196352 7936" in " ".join(cli("tile", "chips").out.split())
    (adjusted,) = json.loads(cli("tile", "chips", "910B3,cores=20", "--json").out)
    assert (adjusted["cores"], adjusted["ub_bytes"]) == (20, 196352)
    plan = json.loads(cli("tile", "plan", *GELU, "--chip", "cores=3, ub_bytes=64KiB", "--json").out)
    assert (plan["block_dim"], plan["ub_bytes"]) == (3, 65536)


def test_error(cli, tmp_path):
    (tmp_path / "run.log").write_text("[ERROR] Execute Operator failed. error code is 361001\n")
    assert cli("error", "run.log").out == cli("error", 361001).out
    assert "npulayout tile check" in cli("error", 361001).out
    assert json.loads(cli("error", "output", "is", "NaN", "--json").out)[0]["name"] == "NaN or infinity"
    assert "561112" in cli("error").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("tile", "plan", *GELU, "--chip", "910B"), "ambiguous"),
        (("tile", "plan", *GELU, "--chip", "cores=4"), "needs cores and ub_bytes"),
        (("tile", "plan", *GELU, "--chip", "cores=4,ub_byte=9"), "Did you mean ub_bytes"),
        (("tile", "plan", *GELU, "--op", "matmul"), "M,K,N"),
        (("tile", "plan", *GELU, "--op", "matmul", "--emit", "op"), "Matmul API"),
        (("tile", "plan", *GELU, "--emit", "op", "--name", "../Gelu"), "identifier"),
        (("tile", "check", "missing.json", *GELU), "No such file"),
        (("tile", "check", "blockLength=75264", *GELU), "--cores"),
        (("tile", "sweep", "even", "--chip", "910B3", "--lengths", "1..100,000"), "no separators"),
        (("tile", "sweep", "even", "--chip", "910B3", "--lengths", "9..1"), "FIRST..LAST"),
        (("error", "123456"), "No known code"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, words):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert not list(tmp_path.iterdir())


def test_files_and_arguments_are_read_together(cli, tmp_path):
    (tmp_path / "a.log").write_text("formerNum=0 tailNum=8", encoding="utf-8-sig")
    (tmp_path / "b.out").write_text("formerLength=75264", encoding="utf-8-sig")
    mixed = cli("tile", "check", "a.log", "tailLength=75264", "b.out", *GELU, "--json")
    assert mixed.out == cli("tile", "check", *FORUM, *GELU, "--json").out
    assert cli("tile", "check", "missing.log", *FORUM, *GELU).status == 2


def test_error_reads_several_logs_and_no_word_of_a_sentence(cli, tmp_path):
    for name, code in (("a.log", 361001), ("b.log", 507035), ("output", 561002)):
        (tmp_path / name).write_text(f"failed: {code}")
    logs = json.loads(cli("error", "a.log", "b.log", "--json").out)
    assert [each["code"] for each in logs] == [361001, 507035]
    assert cli("error", "output", "is", "zero").out.startswith("Symptom: zero output")
    assert cli("error", "reading", "x.bin", "gave", "361001").out.startswith("361001")


def test_arguments_count_beside_a_plans_json(cli, tmp_path):
    (tmp_path / "plan.json").write_text(cli("tile", "plan", *GELU, "--json").out)
    assert cli("tile", "check", "plan.json", *GELU).status == 0
    assert "error [block-dim]" in cli("tile", "check", "plan.json", "blockDim=3", *GELU).out
