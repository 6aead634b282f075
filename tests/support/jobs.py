"""Jobs for the executor's tests, in a module that worker processes can import."""

import os
import signal
from pathlib import Path

from npulayout.core.errors import FileError


def square_unless_seven(number):
    if number % 7 == 0:
        raise FileError(f"{number} is bad")
    return 1 / (number - 5) and number**2


def die_on_thirteen(number):
    if number == 13:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def die_once_then(job, marker, task):
    """Kills its own worker at the tenth dump, the first time only."""
    if ".op10." in task.source and not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return job(task)
