"""The papers' protocol, in which a model reads only the first window of each document."""

from dataclasses import replace
from functools import lru_cache

from evisum.documents import CHUNK_DOCUMENTS
from evisum.evaluation.corpus import Item
from evisum.evaluation.systems import System, split
from evisum.model import Model
from evisum_core.text import source_positions
from evisum_core.windows import split_windows


def truncate_to_first_window(document: str, model: Model) -> str:
    """Returns the prefix that `model` reads in training: whole sentences, or the start of one overlong sentence."""
    spans, sentences = split(document)
    tokens = model.tokenizer.encode_sentences(sentences)
    window = next(split_windows(tokens, model.layout)).sentences
    if len(window[0]) == len(tokens[0]):
        return document[: spans[len(window) - 1].end]
    _, offsets = model.tokenizer.encode_with_offsets(sentences[0])
    return document[: max(source_positions(document, spans[0])[: offsets[len(window[0])][0]]) + 1]


def restrict_to_first_window(system: System, model: Model) -> System:
    """Returns `system` on truncated documents. Its evidence offsets hold in the whole ones too."""
    key, probe = system.key, system.probe
    truncate_document = lru_cache(CHUNK_DOCUMENTS)(lambda document: truncate_to_first_window(document, model))

    def truncate_item(item: Item) -> Item:
        return item._replace(document=truncate_document(item.document))

    return replace(
        system,
        predict=lambda items: system.predict(list(map(truncate_item, items))),
        key=key and (lambda item: key(truncate_item(item))),
        probe=probe and (lambda pairs: probe([(truncate_item(item), prediction) for item, prediction in pairs])),
    )
