"""Progress on a terminal, for work that turns out to be slow."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

from evisum_core import hosts


def progress[Item](items: Iterable[Item], doing: str, unit: str) -> Iterable[Item]:
    return tqdm(items, doing, unit=unit, leave=False, disable=None, delay=5)


def say(message: str) -> None:
    """Once for a whole job."""
    if hosts.is_lead():
        tqdm.write(message, file=sys.stderr)
