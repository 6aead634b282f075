"""Sophgo's BM1684X emulator: two files of the tpu_mlir wheel, cached outside the repository.

It ends the process on any error, so it runs only in child processes.
"""

import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

VERSION = "1.30.2"
WHEEL_SHA256 = "542807361c9eeb0777a7bd35e501d8c71cce767e4bce021a3cb3a7c25c35f909"
# The wheel's other chips stay packed: some of their emulators import socket functions.
FILES = ("libcmodel.so", "libbmlib.so.0")


def run(*arguments, **variables):
    """What Python prints when run with these arguments and with the emulator as the back end."""
    environment = {**os.environ, "NPULAYOUT_BACKEND": "bmlib", "NPULAYOUT_BMLIB": str(library())}
    # That variable would select another chip's library.
    environment.pop("TPUKERNEL_FIRMWARE_PATH", None)
    child = subprocess.run(
        [sys.executable, *arguments], env=environment | variables, capture_output=True, text=True, timeout=600
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def run_tests(*paths):
    """The number of default tests in these files, all of which have passed on the emulator."""
    output = run("-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", *paths)
    assert "cmodel init" in output, "the emulator never started"
    return int(re.search(r"(\d+) passed", output)[1])


def library():
    """The path of the emulator's bmlib, fetched if the cache lacks it."""
    libc, version = platform.libc_ver()
    if platform.machine() != "x86_64" or libc != "glibc" or [*map(int, version.split("."))] < [2, 34]:
        pytest.skip("Sophgo's emulator needs x86-64 Linux with glibc 2.34 or newer")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "npulayout" / f"bm1684x-emulator-{VERSION}"
    if not all((folder / name).exists() for name in FILES):
        _fetch(folder)
    return folder / "libbmlib.so.0"


def _fetch(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--python-version=3.10", "-d", scratch, f"tpu_mlir=={VERSION}"], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        if (digest := hashlib.sha256(wheel.read_bytes()).hexdigest()) != WHEEL_SHA256:
            raise RuntimeError(f"{wheel.name} has SHA-256 {digest}, but {WHEEL_SHA256} is pinned.")
        with zipfile.ZipFile(wheel) as archive:
            for name in FILES:
                os.replace(archive.extract(f"tpu_mlir/lib/{name}", scratch), folder / name)
