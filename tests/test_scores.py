"""Oracles, ROUGE and the choice of evidence."""

import random
from itertools import combinations

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import poisson

from evisum_core.data.oracles import bertsum_oracle, rouge_l_oracle
from evisum_core.rouge import KINDS, lead, mean_rouge, rouge
from evisum_core.scores import BlockScores, DocumentScores, SentenceScores, document_scores
from evisum_core.selection import EvidenceRule, Marks, select
from evisum_core.text import sentence_texts
from tests.helpers import ARTICLE


def random_cases():
    rng = random.Random(0)

    def sentences(count):
        return [" ".join(rng.choices("abcdefghij", k=rng.randint(1, 9))) for _ in range(count)]

    return [(sentences(rng.randint(1, 8)), sentences(rng.randint(1, 3))) for _ in range(150)]


def naive_greedy(score, sentences, limit):
    chosen, best = [], 0
    for _ in range(limit):
        gains = [
            0 if i in chosen else round(score([sentences[j] for j in [*chosen, i]]), 9) for i in range(len(sentences))
        ]
        if max(gains) <= best:
            break
        best = max(gains)
        chosen.append(gains.index(best))
    return sorted(chosen)


def test_the_rouge_l_oracle_is_greedy_on_rouge_score():
    scorer = RougeScorer(["rougeLsum"])
    for sentences, reference in random_cases():

        def score(chosen, reference=reference):
            result = scorer.score("\n".join(reference), "\n".join(chosen))["rougeLsum"]
            return (result.recall + result.fmeasure) / 2

        assert rouge_l_oracle(sentences, reference) == naive_greedy(score, sentences, len(sentences))


def test_the_bertsum_oracle_is_greedy_on_sets_of_n_grams():
    def grams(texts, n):
        return {tuple(words[i : i + n]) for words in map(str.split, texts) for i in range(len(words) - n + 1)}

    for sentences, reference in random_cases():

        def score(chosen, reference=reference):
            total = 0
            for n in (1, 2):
                ours, theirs = grams(chosen, n), grams([" ".join(reference)], n)
                if ours & theirs:
                    total += 2 / (len(ours) / len(ours & theirs) + len(theirs) / len(ours & theirs))
            return total

        assert bertsum_oracle(sentences, reference) == naive_greedy(score, sentences, 3)


def test_rouge_is_that_of_rouge_score():
    sentences = [*sentence_texts(ARTICLE), "The café's naïve owner_s left."]
    prediction, reference = "\n".join(sentences[::3]), "\n".join(sentences[-6:] + sentences[:2])
    expected = RougeScorer(KINDS, use_stemmer=True).score(reference, prediction)
    assert rouge(prediction, reference) == {kind: 100 * expected[kind].fmeasure for kind in KINDS}


def test_rouge_lsum_splits_sentences_itself():
    scores = rouge("The dog slept. The cat ate fish.", "The cat ate fish. The dog slept.")
    assert scores["rougeLsum"] == 100 > scores["rougeL"]


def test_rouge_reads_other_scripts():
    assert mean_rouge(["भारत एक विशाल देश है"], ["भारत एक विशाल देश है"]) == dict.fromkeys(KINDS, 100)
    assert rouge("किताब", "कुतुब")["rouge1"] == 0  # They differ in their vowel signs alone.


def test_lead():
    assert lead("One came. Two left. Three stayed.", 2) == "One came.\nTwo left."


def test_budgets_are_exact():
    for count in range(1, 1025):
        assert EvidenceRule(0.3).count(count) == min(count, max(3, (3 * count + 9) // 10))


@pytest.mark.parametrize(
    ("count", "avoid_repeats", "expected"),
    [(1, True, [1]), (2, False, [1, 2]), (2, True, [0, 1]), (3, True, [0, 1, 3]), (9, True, [0, 1, 2, 3])],
)
def test_a_repeat_is_chosen_last_and_a_tie_goes_to_the_earlier(count, avoid_repeats, expected):
    sentences = ["Rain fell.", "The old wall fell.", "Nobody liked the OLD wall.", "Snow came."]
    assert choose(SentenceScores([1, 3, 2, 1]), sentences, count, avoid_repeats) == expected


def choose(scores, sentences, count, avoid_repeats, joint_core=False, **marks):
    rule = EvidenceRule(0, count, repeat_limit=1 - avoid_repeats, joint_core=joint_core)
    marks = Marks(**{name: frozenset(indices) for name, indices in marks.items()})
    return select(DocumentScores(scores, [1] * len(sentences)), sentences, rule, marks).sentences


def test_pins_and_bans_come_first_and_the_count_holds():
    rng = np.random.default_rng(0)
    for _ in range(200):
        size = rng.integers(2, 12)
        sentences = [" ".join(rng.choice(list("abcde"), rng.integers(1, 9))) for _ in range(size)]
        scores = SentenceScores(rng.normal(size=size), unmasked=rng.normal(size=size), passes=rng.random(size) < 0.7)
        order, count = rng.permutation(size).tolist(), rng.integers(1, size + 2)
        pinned, banned = order[: rng.integers(size // 2 + 1)], order[size - rng.integers(size // 2 + 1) :]
        chosen = choose(scores, sentences, count, True, rng.random() < 0.5, pinned=pinned, banned=banned)
        assert chosen == sorted(set(chosen)) and set(pinned) <= set(chosen) and not set(banned) & set(chosen)
        assert len(chosen) == min(max(count, len(pinned)), size - len(banned))


def test_only_a_sentence_past_the_limit_is_a_repeat():
    sentences = ["the old dam was sold on Monday", "the old dam was sold today", "they say the old dam leaks", "rain"]
    scores = DocumentScores(SentenceScores([4, 3, 2, 1]), [1] * 4)
    chosen = [select(scores, sentences, EvidenceRule(0, 2, limit)).sentences for limit in (0, 0.5, 1)]
    assert chosen == [[0, 3], [0, 2], [0, 1]]


def test_a_repeat_that_passes_the_thresholds_goes_ahead_of_sentences_that_fail():
    scores = SentenceScores([2, 1, 0, 0], unmasked=[2, 1, 5, 9], passes=[True, True, False, False])
    sentences = ["the dam was sold", "the dam was old", "rain fell", "snow fell"]
    assert [choose(scores, sentences, count, True) for count in (1, 2, 3)] == [[0], [0, 1], [0, 1, 3]]


def test_a_later_window_is_scaled_by_the_opening_that_it_repeats():
    def block(*unmasked):
        return BlockScores(SentenceScores(np.array([unmasked]) / 2, unmasked=np.array([unmasked])))

    blocks = [([0, 1, 2], block(1, 2, 5, 99)), ([0, 1, 3], block(4, 2, 8, 99)), ([4], block(7, 99))]
    scores = document_scores(blocks, [1] * 5).sentences
    assert scores.unmasked.tolist() == (2 * scores.score).tolist() == [1, 2, 5, 4, 7]


def test_the_core_is_the_best_set_of_the_shortlist_by_expected_rouge():
    rng, vocabulary = np.random.default_rng(0), [f"w{number}" for number in range(25)]
    plain_choices = 0
    for _ in range(20):
        words = [list(rng.choice(vocabulary, rng.integers(4, 25))) for _ in range(9)]
        words[1] = words[0]
        sentences, scores = list(map(" ".join, words)), rng.normal(5, 2, 9)
        counts = np.array([[sentence.count(word) for word in vocabulary] for sentence in words])
        mass, draws = np.exp(scores / 2) @ counts, np.arange(60)[:, None]
        chances = poisson.pmf(draws, 30 * mass / mass.sum())
        trigrams = [set(zip(w, w[1:], w[2:], strict=False)) for w in words]
        values = {
            trio: (chances * np.minimum(draws, counts[[*trio]].sum(0))).sum() / (counts[[*trio]].sum() + 45)
            for trio in combinations(sorted(np.argsort(-scores)[:6]), 3)
            if not any(trigrams[a] & trigrams[b] for a, b in combinations(trio, 2))
        }
        chosen = {count: choose(SentenceScores(scores), sentences, count, True, True) for count in (2, 3, 5, 9)}
        assert values[tuple(chosen[3])] == pytest.approx(max(values.values()))
        assert set(chosen[3]) < set(chosen[5]) and len(chosen[5]) == 5 and chosen[9] == list(range(9))
        assert chosen[2] == choose(SentenceScores(scores), sentences, 2, True)
        plain_choices += chosen[3] == choose(SentenceScores(scores), sentences, 3, True)
    assert plain_choices < 15


def test_without_three_distinct_sentences_the_scores_decide():
    scores = SentenceScores(np.array([1.0, 4, 3, 2]))
    assert choose(scores, ["All the same."] * 4, 3, True, True) == [1, 2, 3]
