import random

import numpy as np
import pytest

from npulayout.device import states


@pytest.mark.parametrize("size", [1, 15, 16, 100, 2000])
def test_states_match_a_plain_array(size, monkeypatch):
    monkeypatch.setattr(states, "PAGE", 16)
    rng, paged, plain = random.Random(size), states.ByteStates(size, 0), np.zeros(size, np.uint8)
    for _ in range(400):
        start, stop = sorted(rng.randint(0, size) for _ in range(2))
        old, new, step = rng.randrange(4), rng.randrange(4), rng.choice([1, 1, 4])
        assert paged.holds(start, stop, (old,)) == (old in plain[start:stop])
        np.testing.assert_array_equal(paged.read(start, stop), plain[start:stop])
        if rng.random() < 0.7:
            paged.set(start, stop, new, step)
            plain[start:stop:step] = new
        else:
            paged.replace(start, stop, old, new)
            plain[start:stop][plain[start:stop] == old] = new
    np.testing.assert_array_equal(paged.read(0, size), plain)
