"""A summary's sentences as claims."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from evisum.citations.mentions import lacking_mentions
from evisum.citations.sources import Sources
from evisum.citations.support import Wording
from evisum.result import Claim

Entailment = Callable[[str, str], float]  # (premise, claim) -> the probability that it follows

_PREMISE_SENTENCES = 6


def claims_of(sentences: Sequence[str], evidence: Mapping[int, str], entailment: Entailment | None) -> list[Claim]:
    """`evidence` has the text that the model read of each sentence, by its index in the document."""
    indices, texts = list(evidence), list(evidence.values())
    sources, wording = Sources(texts), Wording(texts)

    def claim_of(sentence: str, lacking: list[str]) -> Claim:
        @cache
        def follows(*places: int) -> float:
            assert entailment
            return entailment(" ".join(texts[place] for place in places), sentence)

        cites = sources.cited(sentence, follows if entailment else None)
        support = wording.support(sentence, texts[cites[0]], len(lacking)) if cites else 0.0
        if entailment:  # More sentences can supply what the cited ones lack, and can also distract the model.
            premises = filter(None, (cites, {*cites, *sources.closest(sentence, _PREMISE_SENTENCES)}))
            support = (support**2 + max(follows(*sorted(premise)) for premise in premises)) / 2
        return Claim(sentence, [indices[place] for place in cites], round(support, 3), lacking)

    return list(map(claim_of, sentences, lacking_mentions(sentences, texts)))


def quoted_claims(evidence: Mapping[int, str]) -> list[Claim]:
    """Of an extract, whose sentences are their own support."""
    return [Claim(text, [index], 1.0, []) for index, text in evidence.items()]
