import warnings

import pytest

from npulayout import sail


@pytest.fixture(scope="session")
def h():
    """Strict, so that any false alarm fails a test. The environment chooses the back end."""
    return sail.Handle(0, strict=True)


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield
