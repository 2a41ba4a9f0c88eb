"""The one path from text to tokens, for training and inference alike."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import tokenizers

from evisum_core import hub
from evisum_core.text import collapse_spaces


class Words(NamedTuple):
    """How tokens make words. A punctuation mark counts as a word."""

    starts: np.ndarray  # [V] whether the token begins one
    spaced: np.ndarray  # [V] the same token after a space, where there is such a token


class Tokenizer:
    """A subword vocabulary that reads `</s>` or `[SEP]` in a text as text, and never truncates or pads."""

    def __init__(self, definition: str) -> None:
        """`definition` is the content of a `tokenizer.json`."""
        self.definition = definition
        self._backend = tokenizers.Tokenizer.from_str(definition)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.bos, self.eos = self._backend.encode("").ids  # <s> and </s>, or [CLS] and [SEP]
        self.size: int = self._backend.get_vocab_size()
        self.mask: int | None = self._backend.token_to_id("<mask>")

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls(path.read_text(encoding="utf-8"))

    @classmethod
    def pretrained(cls, model: str) -> Self:
        if path := hub.find_file(model, "tokenizer.json"):
            return cls.from_file(path)
        if not hub.find_file(model, "vocab.txt") and not hub.find_file(model, "vocab.json"):
            hub.require_file(model, "tokenizer.json")
        from transformers import AutoTokenizer  # Slow to import, and needed only to convert a vocabulary file.

        return cls(AutoTokenizer.from_pretrained(model, trust_remote_code=False).backend_tokenizer.to_str())

    @classmethod
    def learned(cls, texts: Iterable[str], size: int) -> Self:
        """A byte-level BPE vocabulary of at most `size` tokens, for models that start from random weights."""
        backend = tokenizers.ByteLevelBPETokenizer()
        backend.train_from_iterator(
            map(collapse_spaces, texts), size, show_progress=False, special_tokens=["<s>", "<pad>", "</s>"]
        )
        backend.post_processor = tokenizers.processors.RobertaProcessing(
            ("</s>", 2), ("<s>", 0), add_prefix_space=False
        )
        return cls(backend.to_str())

    def vocabulary(self) -> dict[str, int]:
        return dict(self._backend.get_vocab(with_added_tokens=False))

    def encode(self, text: str) -> list[int]:
        return self.encode_sentences([text])[0]

    def encode_sentences(self, sentences: Sequence[str]) -> list[list[int]]:
        """The tokens of the sentences joined by spaces, sentence by sentence, without control tokens."""
        return [found.ids for found in self._backend.encode_batch_fast(_spaced(sentences), add_special_tokens=False)]

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The tokens of `text` as it stands, and the code points of each."""
        encoding = self._backend.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def sentence_offsets(self, sentences: Sequence[str]) -> list[np.ndarray]:
        """[tokens, 2] for each sentence: where the tokens of `encode_sentences` lie in it."""
        offsets = (np.array(self.encode_with_offsets(text)[1], int).reshape(-1, 2) for text in _spaced(sentences))
        return [(pairs - (index > 0)).clip(min=0) for index, pairs in enumerate(offsets)]

    def decode(self, ids: Sequence[int]) -> str:
        return collapse_spaces(self._backend.decode(list(ids), skip_special_tokens=True))

    def decode_each(self, ids: Sequence[int]) -> list[str]:
        """What each token adds to the text. A character that spans several tokens comes with its last."""
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        return [stream.step(self._backend, token) or "" for token in ids]

    @cached_property
    def pieces(self) -> list[str]:
        """Every token as text, with its leading space. Control tokens and the unknown one are empty."""
        anchor = self.encode("a")[:1]
        start = len(self._backend.decode(anchor))
        return [text[start:] for text in self._backend.decode_batch([[*anchor, token] for token in range(self.size)])]

    def words(self) -> Words:
        ids = {piece: token for token, piece in enumerate(self.pieces) if piece.startswith(" ")}
        # U+FFFD is what a part of a character's bytes decodes to.
        starts = [not (piece[:1].isalnum() or piece[:1] == "\ufffd") for piece in self.pieces]
        spaced = [ids.get(f" {piece}", token) if piece else token for token, piece in enumerate(self.pieces)]
        return Words(np.array(starts), np.array(spaced, np.int32))


def _spaced(sentences: Sequence[str]) -> list[str]:
    return [" " * (index > 0) + collapse_spaces(sentence) for index, sentence in enumerate(sentences)]
