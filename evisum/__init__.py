"""Summaries that show their evidence."""

from typing import TYPE_CHECKING, Any

from evisum.documents import Document
from evisum.readers import read_documents
from evisum.result import Result
from evisum_core.errors import InputError

if TYPE_CHECKING:
    from evisum.summarizer import Summarizer

__version__ = "0.1.0"
__all__ = ["Document", "InputError", "Result", "Summarizer", "read_documents"]


def __getattr__(name: str) -> Any:
    """Imports JAX only once a `Summarizer` is asked for, so that the command's help and errors come at once."""
    if name != "Summarizer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from evisum.summarizer import Summarizer

    return Summarizer
