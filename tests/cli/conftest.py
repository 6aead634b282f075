import shlex

import pytest


@pytest.fixture
def shell(cli, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        outcome = cli(*shlex.split(line))
        assert outcome.status == status, outcome
        return outcome

    return invoke
