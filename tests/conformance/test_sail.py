"""The scenarios that were run against the vendor's Tensor."""

import json
import warnings

import pytest

from npulayout import sail
from support import emulator, sail_scenarios

COUNT = 38
# These two read the device on purpose while the host is ahead of it.
UNSYNCED = {"host-and-device-are-separate", "sync-size-is-bytes"}


@pytest.fixture(scope="module")
def scenarios(cases):
    found = json.loads((cases / "sail" / "sail-scenarios.json").read_text())["cases"]
    assert len(found) == COUNT
    return found


@pytest.fixture(scope="module")
def handle():
    """The environment chooses the back end."""
    return sail.Handle(0, strict=False)


@pytest.mark.parametrize("number", range(COUNT))
def test_scenario(scenarios, handle, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = scenarios[number]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sail_scenarios.run(scenario["steps"], handle)
    reported = any(each.category is sail.SyncWarning for each in caught)
    assert reported == (scenario["id"] in UNSYNCED), scenario["id"]


@pytest.mark.download
def test_every_scenario_on_the_emulator(scenarios):
    assert emulator.run_tests(__file__) == COUNT
