"""From evidence and what a model wrote to the finished result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from evisum.brevity import shortened, whole_sentences
from evisum.choosing import Selection
from evisum.citations.claims import Entailment, claims_of, quoted_claims
from evisum.model import Choice, Writing
from evisum.result import Result
from evisum_core.errors import InputError
from evisum_core.text import split_summary_line


def extract(selection: Selection, warnings: Sequence[str]) -> Result:
    result = selection.result
    summary, claims = "\n".join(result.quotations.values()), quoted_claims(result.quotations)
    return replace(result, summary=summary, claims=claims, warnings=[*result.warnings, *warnings])


def abstract(selection: Selection, writing: Writing, max_words: int | None, entailment: Entailment | None) -> Result:
    choice, result = selection
    sentences, warnings = summary_within(writing, choice, max_words)
    return replace(
        result,
        summary=" ".join(sentences),
        claims=claims_of(sentences, result.quotations, entailment),
        warnings=[*result.warnings, *warnings],
        parts=list(writing.replays),
        tokens=writing.tokens,
    )


def summary_within(writing: Writing, choice: Choice, max_words: int | None) -> tuple[list[str], list[str]]:
    """The summary's sentences, and warnings."""
    parts = list(map(split_summary_line, writing.parts))
    if max_words is None:
        return list(chain(*parts)), writing.warnings
    texts = set(choice.texts)
    whole = [whole_sentences(part, texts) for part in parts]
    if sentences := shortened(whole, max_words):
        return sentences, writing.warnings
    for sentence in chain(*whole, _best_first(choice)):
        if len(sentence.split()) <= max_words:
            note = f"The summary's opening does not fit in {max_words} words, so a shorter sentence takes its place."
            return [sentence], [*writing.warnings, note]
    raise InputError(f"no sentence of the summary or its evidence is as short as the {max_words} words of max-words")


def _best_first(choice: Choice) -> list[str]:
    """The sentences that are evidence as a whole."""
    whole = [index for index in choice.evidence.sentences if choice.evidence.flags(index, 1).all()]
    if (scores := choice.scores) is not None:
        whole.sort(key=lambda index: -scores[index])
    return [choice.sentences[index] for index in whole]
