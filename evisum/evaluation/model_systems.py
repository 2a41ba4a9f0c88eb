"""The systems that need a model: its summaries, its extracts, and plain BART on other evidence."""

from collections.abc import Sequence
from dataclasses import astuple, replace

from evisum import choosing
from evisum.composing import summary_within
from evisum.documents import Document
from evisum.evaluation.corpus import Item
from evisum.evaluation.predictions import Prediction
from evisum.evaluation.probing import evidence_effects
from evisum.evaluation.settings import Settings
from evisum.evaluation.systems import Effects, Pick, Picker, System, split
from evisum.model import Choice
from evisum.options import Options
from evisum.selector_model import SelectorModel
from evisum.summarizer import Summarizer
from evisum_core import hub
from evisum_core.selection import Chosen
from evisum_core.text import Span, collapse_spaces, source_positions


def model_system(name: str, summarizer: Summarizer, identity: object, options: Options) -> System:
    """What `evisum summarize` gives with these options."""
    choosing.check(summarizer.model, options)
    writes = not choosing.extracts(summarizer.model, options)
    reads_more = writes and summarizer.model.steered_by_scores

    def predict(items: Sequence[Item]) -> list[Prediction]:
        results = summarizer.summarize([Document(item.id, item.document) for item in items], options)
        return [
            Prediction(r.summary, None if reads_more else list(map(astuple, r.evidence)), r.warnings) for r in results
        ]

    def probe(pairs: Sequence[tuple[Item, Prediction]]) -> list[Effects]:
        choices = [summarizer.select(Document(item.id, item.document), options).choice for item, _ in pairs]
        return evidence_effects(summarizer.model, choices, [prediction.summary for _, prediction in pairs])

    return System(name, predict, lambda item: [identity, astuple(options), item.document], probe if writes else None)


def extract_options(options: Options, size: int) -> Options:
    return replace(options, budget=None, sentences=size, extractive=True, max_words=None)


def bart_baseline(
    name: str, model: SelectorModel, settings: Settings, picker: Picker, evidence: str, probed: bool
) -> System:
    """The model's BART on the sentences of `picker`. Its selector plays no part, so these predictions outlive it."""
    checkpoint, max_words = model.abstractor.checkpoint, settings.options.max_words
    identity = [*hub.identity(checkpoint), settings.precision, max_words, *model.abstractor.search_overrides.items()]

    def predict(items: Sequence[Item]) -> list[Prediction]:
        picks = list(map(picker, items))
        choices = list(map(_choice, picks))
        written = (summary_within(*pair, max_words) for pair in zip(model.write(choices), choices, strict=True))
        return [Prediction(" ".join(s), p.evidence, notes) for (s, notes), p in zip(written, picks, strict=True)]

    def probe(pairs: Sequence[tuple[Item, Prediction]]) -> list[Effects]:
        choices = [_choice(picker(item)) for item, _ in pairs]
        return evidence_effects(model, choices, [prediction.summary for _, prediction in pairs])

    def key(item: Item) -> object:
        return [identity, item.document, picker(item).evidence]

    return System(
        name, predict, key, probe if probed else None, is_baseline=True, description=f"{checkpoint} on {evidence}."
    )


def window_picker(model: SelectorModel) -> Picker:
    """As much of the opening as BART's window holds, in whole sentences unless that would waste a tenth of it."""

    def picker(item: Item) -> Pick:
        (spans, _), room = split(item.document), model.layout.max_tokens - 2
        whole = Span(spans[0].start, spans[-1].end)
        _, offsets = model.tokenizer.encode_with_offsets(collapse_spaces(item.document))
        if len(offsets) > room:
            limit = max(source_positions(item.document, whole)[: offsets[room][0]]) + 1
            ends = [span.end for span in spans if 0.9 * limit <= span.end <= limit]
            whole = Span(whole.start, max(ends, default=limit))
        return Pick([whole], [collapse_spaces(item.document[whole.start : whole.end])], [0])

    return picker


def _choice(picked: Pick) -> Choice:
    return Choice(picked.sentences, Chosen(picked.indices), None)
