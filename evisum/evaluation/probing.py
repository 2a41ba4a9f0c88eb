"""Sufficiency and comprehensiveness (DeYoung et al., 2020), as changes in a summary's log-probability per token."""

import math
from collections.abc import Sequence

from evisum.evaluation.systems import Effects
from evisum.model import Choice, Model
from evisum_core.selection import Chosen
from evisum_core.windows import fits, with_opening


def evidence_effects(model: Model, choices: Sequence[Choice], summaries: Sequence[str]) -> list[Effects]:
    """log p(summary | text) less the same from the evidence alone, and less the same without the evidence.

    The text is the evidence within as much of the opening as fits one window. Both are NaN for an empty summary, and
    where the evidence leaves no room for other text, or is all of it.
    """
    found = {index: _readings(model, choice) for index, choice in enumerate(choices) if summaries[index]}
    asked = [(reading, summaries[index]) for index, readings in found.items() for reading in readings]
    answers = iter(model.log_probabilities([reading for reading, _ in asked], [summary for _, summary in asked]))
    effects = [(math.nan, math.nan)] * len(choices)
    for index in filter(found.get, found):
        whole, only, without = next(answers), next(answers), next(answers)
        effects[index] = whole - only, whole - without
    return effects


def _readings(model: Model, choice: Choice) -> list[Choice]:
    """The text, its evidence and the rest; or nothing."""
    tokens = model.tokenizer.encode_sentences(choice.sentences)
    indices = with_opening(tokens, choice.evidence.sentences, model.layout)
    only = choice.within(indices)
    hidden = [~only.evidence.flags(place, len(tokens[index])) for place, index in enumerate(indices)]
    rest = Chosen([place for place, flags in enumerate(hidden) if flags.any()], only.evidence.tokens and hidden)
    if not (rest.sentences and only.evidence.sentences and fits([tokens[index] for index in indices], model.layout)):
        return []
    return [only._replace(evidence=Chosen(range(len(indices)))), only, only._replace(evidence=rest)]
