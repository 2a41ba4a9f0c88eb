"""Controls on ESCA and EASE, with random weights."""

import pytest

from evisum import InputError, Summarizer, paper_model
from tests.helpers import generate_rows, small_pipeline

SENTENCES = [f"{sentence}." for sentence in next(generate_rows(1, seed=0))["document"][:-1].split(". ")]


@pytest.fixture(scope="module", params=["esca", "ease", "ease,token"])
def trained(request):
    pipeline = small_pipeline(request.param, **{"model.random.layers": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper_model, "load_trained", lambda *arguments: pipeline)
        return paper_model.PaperModel(None, None, None, "float32")


def test_a_banned_sentence_is_not_read_and_a_pinned_one_is_whole(trained, monkeypatch):
    windows, plans = [], trained._pipeline._plans
    monkeypatch.setattr(trained._pipeline, "_plans", lambda choice: windows.extend(plans(choice)) or plans(choice))
    (result,) = Summarizer(trained)([SENTENCES], pin=[3], ban=[0, 2], budget=0.5)
    assert result.quotations[3] == SENTENCES[3] and not {0, 2} & set(result.quotations)
    assert windows and not {0, 2} & {index for window in windows for index in window.indices}
    assert all(index in result.quotations for claim in result.claims for index in claim.cites)


def test_a_changed_control_does_not_encode_again(trained, monkeypatch):
    summarizer = Summarizer(trained)
    options = {"novelty": 0.5} if trained.has_matrix else {"budget": 0.6}
    expected = Summarizer(trained)([SENTENCES], extractive=True, **options)
    assert summarizer([SENTENCES], extractive=True) != expected
    monkeypatch.delattr(trained._pipeline, "_encode")
    assert summarizer([SENTENCES], extractive=True, **options) == expected


def test_the_word_limit(trained):
    if trained.rule.of_tokens:
        with pytest.raises(InputError, match="this model keeps tokens"):
            Summarizer(trained)([SENTENCES], extractive=True, max_words=20)
    (result,) = Summarizer(trained)([SENTENCES], max_words=9, sentences=3)
    assert 0 < len(result.summary.split()) <= 9
