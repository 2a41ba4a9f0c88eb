"""From a document and the controls to its evidence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evisum.documents import Document
from evisum.encodings import Encodings
from evisum.evidence import evidence_spans
from evisum.language import is_plainly_not_english
from evisum.model import Choice, Model
from evisum.options import Options
from evisum.result import SCORE_NAMES, Evidence, Result, Sentence
from evisum.structure import AUXILIARY_KINDS, Location, locate_sentences
from evisum_core.errors import InputError
from evisum_core.scores import DocumentScores, SentenceScores
from evisum_core.selection import Chosen, EvidenceRule, Marks, select
from evisum_core.text import Span, sentence_spans, sentence_texts


class Selection(NamedTuple):
    choice: Choice
    result: Result  # still without a summary


def check(model: Model, options: Options) -> None:
    """Refuses controls on which this model could not act."""
    if any(options.thresholds) and not model.has_matrix:
        raise InputError("novelty and relevance act on an interaction matrix, and this model has none")
    if any(options.thresholds) and not _needs_scores(model, options):
        raise InputError("budget 1 keeps every sentence, so novelty and relevance have nothing to steer")
    if options.max_words and extracts(model, options) and options.rule(model.rule).of_tokens:
        raise InputError("max-words ends an extract on a whole sentence, and this model keeps tokens: give sentences")


def extracts(model: Model, options: Options) -> bool:
    return options.extractive or not model.writes


def choose(model: Model, encodings: Encodings, document: Document, options: Options) -> Selection:
    spans = document.sentences or sentence_spans(document.text)
    sentences, banned = sentence_texts(document.text, spans), options.marks.banned
    options.require_sentences(sentences)
    locations = locate_sentences(document, spans)
    max_words = options.max_words if extracts(model, options) else None
    if _needs_scores(model, options):
        room = None if options.sizes_evidence else max_words
        found = model.score(sentences, encodings(sentences, model.encode), options.thresholds)
        rule = options.rule(model.rule)
        chosen = select(found, sentences, rule, _exclude_auxiliary(locations, found.lengths, rule, options), room)
    else:
        found = DocumentScores(SentenceScores(None), ())
        chosen = Chosen([index for index in range(len(spans)) if index not in banned])
    if max_words:
        _require_room(options.marks.pinned, sentences, chosen.sentences, max_words)
    scores, evidence = found.sentences, evidence_spans(document.text, spans, chosen, model.tokenizer)
    shown = {name: values for name in SCORE_NAMES if (values := getattr(scores, name)) is not None}
    result = Result(
        id=document.id,
        text=document.text,
        summary="",
        sentences=[
            _build_sentence(span, index in evidence, location, {name: values[index] for name, values in shown.items()})
            for index, (span, location) in enumerate(zip(spans, locations, strict=True))
        ],
        evidence=[Evidence(*piece) for pieces in evidence.values() for piece in pieces],
        claims=[],
        warnings=[*document.warnings, *_warnings(model, options, document.text, found, chosen)],
        matrices=found.matrices,
    )
    return Selection(Choice(sentences, chosen, scores.score, banned), result)


def _build_sentence(span: Span, selected: bool, location: Location, scores: Mapping[str, float]) -> Sentence:
    fields: dict[str, Any] = location._asdict() | {name: float(score) for name, score in scores.items()}
    fields["kind"] = location.kind.value
    return Sentence(span.start, span.end, selected, **fields)


def _exclude_auxiliary(
    locations: Sequence[Location], lengths: Sequence[int], rule: EvidenceRule, options: Options
) -> Marks:
    """Bans headings, captions and references that are not pinned, unless the other sentences are too few."""
    pinned, banned = options.marks
    auxiliary = (
        {index for index, location in enumerate(locations) if location.kind in AUXILIARY_KINDS} - pinned - banned
    )
    if not auxiliary:
        return options.marks
    eligible = frozenset(range(len(locations))) - auxiliary - banned
    sizes = lengths if rule.of_tokens else [1] * len(lengths)
    if sum(sizes[index] for index in eligible) >= (rule.count(sum(sizes)) if options.sizes_evidence else 1):
        return Marks(pinned, banned | auxiliary)
    return Marks(eligible, banned)


def _needs_scores(model: Model, options: Options) -> bool:
    return options.budget != 1 or model.steered_by_scores


def _require_room(pinned: frozenset[int], sentences: Sequence[str], chosen: Sequence[int], max_words: int) -> None:
    for name, indices in (("pinned", pinned), (f"best {len(chosen)}", chosen)):
        if sum(len(sentences[index].split()) for index in indices) > max_words:
            raise InputError(f"the {name} sentences have more words than the {max_words} that max-words allows")
    if not chosen:
        raise InputError(f"no sentence is as short as the {max_words} words that max-words allows")


def _warnings(model: Model, options: Options, text: str, found: DocumentScores, chosen: Chosen) -> Iterator[str]:
    if model.expects_english and is_plainly_not_english(text):
        yield "This text does not seem to be English, which is the only language that this model knows."
    passes, pinned = found.sentences.passes, options.marks.pinned
    if passes is not None and (failing := sum(not passes[i] and i not in pinned for i in chosen.sentences)):
        yield f"Too few sentences pass the thresholds, so the best {failing} of the rest were added."
    if options.budget is not None and found.lengths:
        rule = options.rule(model.rule)
        sizes = found.lengths if rule.of_tokens else [1] * len(found.lengths)
        if sum(sizes[index] for index in pinned) > rule.count(sum(sizes)):
            yield "The pinned sentences exceed the budget, so they alone are the evidence."
