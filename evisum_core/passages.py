"""Cuts a text into passages that each fit a window."""

import math

from evisum_core.text import sentence_texts
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Layout, Window, split_windows


def passages(text: str, tokenizer: Tokenizer, layout: Layout) -> list[Window]:
    """Runs of whole sentences, of about equal length. Each is tokenized as a text of its own."""
    sentences, room = sentence_texts(text), layout.max_tokens - 2
    spaced = tokenizer.encode_sentences(sentences)
    total = sum(map(len, spaced))
    share, used = total / max(math.ceil(total / room), 1), 0
    runs: list[list[list[int]]] = []
    for sentence, tokens in zip(sentences, spaced, strict=True):
        if not runs or used >= share or used + len(tokens) > room:
            runs.append([])
            tokens, used = tokenizer.encode(sentence), 0
        runs[-1].append(tokens)
        used += len(tokens)
    return [window for run in runs for window in split_windows(run, layout)]
