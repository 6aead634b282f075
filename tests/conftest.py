from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from npulayout.cli.app import run
from npulayout.core import engine as engines
from npulayout.core.jobs import forget_plans

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process: cli("explain", "--shape", "1,3")."""

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def cases():
    """The conformance data, for tests under tests/conformance only."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "cases"
    if not folder.is_dir():
        pytest.skip("the conformance data, ../shared/cases, is not beside this checkout")
    return folder


@pytest.fixture(params=engines.available_engines())
def engine(request, monkeypatch):
    """Runs a test on each instruction set that this machine has, and on the NumPy engine."""
    monkeypatch.setenv(engines.ENGINE_VARIABLE, request.param)
    engines.engine_name.cache_clear()
    forget_plans()
    yield request.param
    engines.engine_name.cache_clear()
    forget_plans()
