"""A document and its summary, prepared for training; and their store on disk."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evisum_core.data.oracles import ORACLES
from evisum_core.scores import by_sentence
from evisum_core.text import Span, sentence_spans, sentence_texts, summary_sentences
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Layout, split_windows

# Every field of an example is a flat array.
FIELDS: dict[str, type] = {
    "document": np.uint8,  # UTF-8
    "summary": np.uint8,
    "offsets": np.int32,  # start and end of each sentence, in code points
    "tokens": np.int32,  # of the whole document, without control tokens
    "sentence_lengths": np.int32,
    "oracle": np.int32,  # sentence indices
    "target": np.int32,  # the summary's tokens
}
Fields = dict[str, np.ndarray]


def annotate(document: str, summary: str, tokenizer: Tokenizer, oracle: str, window: Layout | None) -> Fields:
    """With a `window`, the oracle chooses among the sentences of the first one."""
    spans = sentence_spans(document)
    sentences = sentence_texts(document, spans)
    tokens = tokenizer.encode_sentences(sentences)
    visible = len(next(split_windows(tokens, window)).sentences) if window and sentences else len(sentences)
    values = {
        "document": np.frombuffer(document.encode(), np.uint8),
        "summary": np.frombuffer(summary.encode(), np.uint8),
        "offsets": [offset for span in spans for offset in span],
        "tokens": [token for sentence in tokens for token in sentence],
        "sentence_lengths": [len(sentence) for sentence in tokens],
        "oracle": ORACLES[oracle](sentences[:visible], summary_sentences(summary)),
        "target": tokenizer.encode(summary),
    }
    return {name: np.asarray(values[name], dtype) for name, dtype in FIELDS.items()}


@dataclass(frozen=True)
class Example:
    fields: Fields

    @property
    def document(self) -> str:
        return self.fields["document"].tobytes().decode()

    @property
    def summary(self) -> str:
        return self.fields["summary"].tobytes().decode()

    @property
    def spans(self) -> list[Span]:
        return [Span(start, end) for start, end in self.fields["offsets"].reshape(-1, 2).tolist()]

    @property
    def sentences(self) -> list[str]:
        return sentence_texts(self.document, self.spans)

    @property
    def sentence_tokens(self) -> list[list[int]]:
        return [part.tolist() for part in by_sentence(self.fields["tokens"], self.fields["sentence_lengths"])]

    @property
    def labels(self) -> np.ndarray:
        """[S] True on the oracle's sentences."""
        return np.isin(np.arange(len(self.fields["sentence_lengths"])), self.fields["oracle"])

    @property
    def target(self) -> list[int]:
        return list(self.fields["target"].tolist())


def write_examples(examples: Iterable[Fields], folder: Path) -> None:
    """Streams each field into a file of its own, with one index of where each example ends."""
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in [*FIELDS, "ends"]}
        ends = np.zeros(len(FIELDS), np.int64)
        files["ends"].write(ends.tobytes())
        for example in examples:
            for name in FIELDS:
                files[name].write(example[name].tobytes())
            ends += [len(example[name]) for name in FIELDS]
            files["ends"].write(ends.tobytes())


class Examples:
    """Random access to what `write_examples` stored, through memory maps."""

    def __init__(self, folder: Path) -> None:
        self._ends = np.fromfile(folder / "ends.bin", np.int64).reshape(-1, len(FIELDS))
        self._columns = {
            name: np.memmap(folder / f"{name}.bin", dtype, "r") if size else np.zeros(0, dtype)
            for (name, dtype), size in zip(FIELDS.items(), self._ends[-1], strict=True)
        }

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Example:
        bounds = zip(self._columns.items(), self._ends[index], self._ends[index + 1], strict=True)
        return Example({name: np.asarray(column[start:end]) for (name, column), start, end in bounds})
