"""What a document is, and how large it may be."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from evisum.blocks import Block
from evisum_core.errors import InputError
from evisum_core.text import Span, require_unicode

MAX_CHARACTERS = 12_000_000  # About two million words of English.
CHUNK_DOCUMENTS, _CHUNK_CHARACTERS = 64, 400_000


class Document(NamedTuple):
    id: Any
    text: str
    sentences: Sequence[Span] | None = None  # Where the user has split the text.
    page_starts: Sequence[int] = ()  # The offset of each page, in a file that has pages.
    warnings: Sequence[str] = ()  # What reading left out.
    blocks: Sequence[Block] = ()  # In order of `start`. Plain text has none.


def document_of(id_: Any, content: object, name: str) -> Document:
    """From a text, or from its sentences. `name` is what an error calls it."""
    if not isinstance(content, list | tuple):
        return Document(id_, require_text(content, name))
    sentences = [require_text(part, f"sentence {index} of {name}").strip() for index, part in enumerate(content)]
    starts = accumulate((len(sentence) + 1 for sentence in sentences), initial=0)
    spans = [Span(start, start + len(sentence)) for start, sentence in zip(starts, sentences, strict=False)]
    return Document(id_, require_text("\n".join(sentences), name), spans)


def require_text(text: object, name: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{name} is {type(text).__name__}, where a string is needed")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    require_unicode(text)
    if not text.replace("\ufeff", "").strip():
        raise InputError(f"{name} is empty")
    return text


def length_of(item: Document | InputError) -> int:
    return len(item.text) if isinstance(item, Document) else 0


def chunks[Item](
    items: Iterable[Item], count: int, size: Callable[[Item], int], devices: int = 1
) -> Iterator[list[Item]]:
    """Runs of `count` documents for each of the `devices`, or of fewer long ones, which bounds memory."""
    chunk, characters = [], 0
    for item in items:
        chunk.append(item)
        characters += size(item)
        if len(chunk) == count * devices or characters > _CHUNK_CHARACTERS * devices:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
