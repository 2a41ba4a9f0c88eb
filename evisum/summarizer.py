"""The Python interface."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Self, Unpack, overload

from evisum import choosing, composing
from evisum.choosing import Selection
from evisum.citations.claims import Entailment
from evisum.citations.entailment import EntailmentModel
from evisum.documents import CHUNK_DOCUMENTS, Document, chunks, document_of, length_of, require_text
from evisum.encodings import Encodings, InMemory
from evisum.loading import load_model, workdir_of
from evisum.model import Model
from evisum.options import ENTAILMENT_MODEL, Controls, Options
from evisum.result import Result
from evisum_core.errors import InputError
from evisum_core.replicas import free_devices, over_devices
from evisum_core.runtime import chosen_precision, decoding_batch_size, use_compilation_cache

# A text, its sentences, or what `read_documents` gives.
Input = str | Sequence[str] | Document | InputError

_STREAMED = 32  # Fewer documents together come out sooner, and more make better batches.


class Summarizer:
    """`Summarizer.load()(text)` gives a `Result`; a list of texts gives a list."""

    def __init__(self, model: Model, entailment: Entailment | None = None, encodings: Encodings | None = None) -> None:
        self.model, self.entailment, self.encodings = model, entailment, encodings or InMemory()

    @classmethod
    def load(
        cls, workdir: str | os.PathLike[str] | None = None, precision: str | None = None, entailment: bool | str = False
    ) -> Self:
        """The default model, which is downloaded once, or a training run's.

        With `entailment`, which may name a checkpoint, a second model helps to judge each claim's support.
        """
        precision = chosen_precision(precision, trained=workdir is not None)
        use_compilation_cache()
        model = load_model(workdir_of(workdir), precision)
        checkpoint = ENTAILMENT_MODEL if entailment is True else entailment
        return cls(model, EntailmentModel(str(checkpoint), precision) if checkpoint else None)

    @overload
    def __call__(self, text: str | Document, **controls: Unpack[Controls]) -> Result: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, text: Iterable[Input], **controls: Unpack[Controls]) -> list[Result]: ...

    def __call__(self, text: str | Document | Iterable[Input], **controls: Unpack[Controls]) -> Result | list[Result]:
        """Summarizes from a `budget` (a fraction of the sentences, or of a token model's tokens) or from `sentences`.

        `pin` and `ban` are lists of sentence indices. `novelty` and `relevance` are thresholds from 0 to 1, below which
        the interaction matrix is masked. `max_words` bounds the summary. With `extractive`, the summary is the evidence
        itself, a sentence a line. Ids are places in the list. A bad document raises; `stream` goes on past it.
        """
        options = Options(**controls)
        if isinstance(text, str | Document):
            return self.summarize([_document(0, text, "the text")], options)[0]
        return self.summarize(list(map(_raised, _documents(text))), options)

    def stream(self, texts: Iterable[Input], **controls: Unpack[Controls]) -> Iterator[Result | InputError]:
        """A result for each document as it is ready, in order and in bounded memory. A bad one gives its error."""
        return self.outcomes(_documents(texts), Options(**controls))

    def summarize(self, documents: Iterable[Document], options: Options) -> list[Result]:
        return list(map(_raised, self.outcomes(documents, options, CHUNK_DOCUMENTS)))

    def outcomes(
        self, documents: Iterable[Document | InputError], options: Options, together: int | None = None
    ) -> Iterator[Result | InputError]:
        choosing.check(self.model, options)
        runs = chunks(documents, together or max(_STREAMED, decoding_batch_size()), length_of, free_devices())
        return (outcome for chunk in runs for outcome in over_devices(partial(self._together, options=options), chunk))

    def select(self, document: Document, options: Options) -> Selection:
        choosing.check(self.model, options)
        return choosing.choose(self.model, self.encodings, document, options)

    def _together(self, chunk: Sequence[Document | InputError], options: Options) -> Iterator[Result | InputError]:
        for document, outcome in zip(chunk, self._composed(chunk, options), strict=True):
            if isinstance(outcome, Result):
                vars(outcome)["origin"] = self, document, options
            yield outcome

    def _composed(self, chunk: Sequence[Document | InputError], options: Options) -> Iterator[Result | InputError]:
        selections = [
            item if isinstance(item, InputError) else _attempt(item.id, partial(self.select, item, options))
            for item in chunk
        ]
        if choosing.extracts(self.model, options):
            notes = ["This model was trained to extract, so its summary is its evidence."] * (not options.extractive)
            yield from (s if isinstance(s, InputError) else composing.extract(s, notes) for s in selections)
            return
        writings = iter(self.model.write([s.choice for s in selections if isinstance(s, Selection)]))
        for selection in selections:
            if isinstance(selection, InputError):
                yield selection
            else:
                compose = partial(composing.abstract, selection, next(writings), options.max_words, self.entailment)
                yield _attempt(selection.result.id, compose)


def _documents(texts: Iterable[Input]) -> Iterator[Document | InputError]:
    if isinstance(texts, str | bytes | Document) or not isinstance(texts, Iterable):
        raise InputError(f"the input is {type(texts).__name__}, where a list of texts is needed")

    def checked(place: int, text: Input) -> Document | InputError:
        try:
            return _document(place, _raised(text), f"text {place}")
        except InputError as error:
            return error

    return (checked(place, text) for place, text in enumerate(texts))


def _document(place: int, text: object, name: str) -> Document:
    if not isinstance(text, Document):
        return document_of(place, text, name)
    require_text(text.text, name)
    return text


def _attempt[Done](document_id: object, step: Callable[[], Done]) -> Done | InputError:
    try:
        return step()
    except InputError as error:
        return InputError(f"document {document_id}: {error}")


def _raised[Done](outcome: Done | InputError) -> Done:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
