import json
import random

import numpy as np
import pytest
from safetensors.numpy import load_file

from evisum import InputError, Summarizer, cli
from evisum.citations.claims import claims_of
from evisum.citations.entailment import EntailmentModel
from evisum.model import Writing
from evisum.selector_model import SelectorModel
from evisum_core.text import sentence_texts
from tests.helpers import ARTICLE, CASES, REFERENCES, case

EVIDENCE = {
    0: "The village of Orrin Ford has bought its hydroelectric dam for $2.1 million.",
    4: "Mayor Ada Quill said that “the lake belongs to everyone” on Monday.",
    7: "Repairs will begin in April and take eight months, said Tom Reed.",
    9: "The plant should power 1,900 homes, or 40 percent of the valley.",
}


def claim(text, entailment=None):
    return claims_of([text], EVIDENCE, entailment)[0]


@pytest.mark.parametrize(
    ("text", "cites"),
    [
        ("Orrin Ford bought a dam.", [0]),
        ("The repairing begins in April.", [7]),
        ("The hydroelectric dam of Orrin Ford should power 1,900 homes.", [0, 9]),
        ("Zebras graze daily, and jog on Sunday.", []),
        ("…", []),
    ],
)
def test_a_claim_cites_the_fewest_sentences(text, cites):
    assert claim(text).cites == cites


def test_a_copied_sentence_cites_itself_alone_and_is_fully_supported():
    sentences = sentence_texts(ARTICLE)
    for index, found in enumerate(claims_of(sentences, dict(enumerate(sentences)), None)):
        assert (found.cites, found.support, found.unsupported) == ([index], 1, [])


@pytest.mark.parametrize(
    ("text", "unsupported"),
    [
        ("Villagers of Orrin Ford paid $2.1m, and 40% of homes gain.", []),
        ("Mr Reed says that it takes 8 months to power 1900 homes.", []),
        ("Quill's view is that 'The lake belongs to everyone'.", []),
        ("However, Feb or March will do.", ["Feb", "March"]),
        ("On Monday Ada Quill paid 2,100,000 dollars for forty per cent, in Apr.", []),
        ("Officials paid £2.1 million, or $2.1, in May.", ["£2.1 million", "$2.1", "May"]),
        ("Orrington has twenty-eight homes.", ["Orrington", "twenty-eight"]),
        ("Orrin Ford paid $2.1 billion in March.", ["$2.1 billion", "March"]),
        ("Repairs take nine months and power 900 homes.", ["nine", "900"]),
        ("The mayor, Ada Reed, spoke.", ["Ada Reed"]),
        ("Smith said that “the lake belongs to me”.", ["Smith", "“the lake belongs to me”"]),
    ],
)
def test_names_numbers_and_quotations_that_the_evidence_lacks(text, unsupported):
    assert claim(text).unsupported == unsupported


def test_a_name_may_hold_digits():
    found = claims_of(["They sold the Kelby KX200.", "They sold the Kelby KZ."], {0: "A Kelby KX200."}, None)
    assert [c.unsupported for c in found] == [[], ["Kelby KZ"]]


def test_a_quotation_is_checked_in_each_of_its_sentences():
    texts = ['The U.S. mayor said: "The lake belongs to everyone.', "We stole it.", 'Repairs will end."', "It rained."]
    found = claims_of(texts, EVIDENCE | {12: "US towns agree."}, None)
    assert [c.unsupported for c in found] == [[], [texts[1]], [texts[2]], []]


def test_support_falls_from_a_copy_to_a_splice_to_an_invention():
    texts = [
        "Repairs will begin in April.",
        "The lake will begin in April.",
        "Repairs were cancelled in April.",
        "Repairs were cancelled by Acme in 2019.",
    ]
    support = [claim(text).support for text in texts]
    assert support == sorted(set(support), reverse=True) and support[0] == 1 and support[-1] < 0.1


def test_any_text_gives_well_formed_claims():
    rng, alphabet = random.Random(0), "aB Z'\"“”‘’.,-$%19İß字\u0301 "
    for _ in range(300):
        text, *evidence = ("".join(rng.choices(alphabet, k=rng.randint(1, 30))) for _ in range(4))
        (found,) = claims_of([text], dict(enumerate(evidence, 5)), None)
        assert 0 <= found.support <= 1 and all(mention in text for mention in found.unsupported)
        assert len(set(found.cites)) == len(found.cites) and set(found.cites) <= {5, 6, 7}


def test_entailment_agrees_with_transformers_and_moves_the_support():
    stored, model = load_file(REFERENCES / "entailment_outputs.safetensors"), entailment_model()
    premise, text = sentence_texts(ARTICLE)[1:3]
    assert model(premise, text) == pytest.approx(stored["probabilities"][0, 2], abs=1e-5)
    assert 0 < model(ARTICLE, ARTICLE[:900]) < 1  # Both exceed the window.
    low, high = (claim(EVIDENCE[7], lambda *pair, p=p: p).support for p in (0, 1))
    assert low < high == 1


def test_entailment_decides_between_sources_that_wording_hardly_tells_apart():
    evidence = {3: "Repairs will not begin in May.", 8: "Repairs will begin early in June, the mayor said."}
    text = ["Repairs will begin in summer."]
    assert claims_of(text, evidence, None)[0].cites == [3]
    assert claims_of(text, evidence, lambda premise, _: 0.0 if "not" in premise else 0.9)[0].cites == [8]


def entailment_model():
    return EntailmentModel(str(REFERENCES / "entailment"), "float32")


def test_the_entailment_flag_changes_the_support(selector_workdir, monkeypatch, capsys):
    monkeypatch.setattr("evisum.summarizer.ENTAILMENT_MODEL", str(REFERENCES / "entailment"))
    monkeypatch.setattr(SelectorModel, "write", lambda *given: [Writing(sentence_texts(case("clean.txt"))[:1], [], [])])
    arguments = ["summarize", str(CASES / "clean.txt"), "--model", str(selector_workdir), "--budget=1", "--format=json"]
    assert cli.main([*arguments, "--entailment"]) == 0
    assert 0.5 < json.loads(capsys.readouterr().out)["claims"][0]["support"] < 1


def test_a_checkpoint_that_cannot_judge_is_named(selector_workdir):
    with pytest.raises(InputError, match="not trained for entailment"):
        Summarizer.load(selector_workdir, entailment=str(REFERENCES / "bart"))


def test_claims_make_up_the_summary_and_cite_only_evidence(summarizer):
    for options in ({}, {"budget": 1}, {"extractive": True}):
        result = summarizer(ARTICLE, **options)
        assert " ".join(c.text for c in result.claims) == result.summary.replace("\n", " ")
        assert all(result.sentences[index].selected for c in result.claims for index in c.cites)
    assert np.ravel([c.cites for c in result.claims]).tolist() == list(result.quotations)


def test_the_command_shows_citations_then_the_cited_sentences(command, summarizer, monkeypatch):
    sentences = sentence_texts(case("clean.txt"))
    invented = sentences[5].removesuffix(".") + " in Zanzibar."
    monkeypatch.setattr(summarizer.model, "write", lambda choices: [Writing([f"{sentences[2]} {invented}"], [], [])])
    arguments = CASES / "clean.txt", "--pin", "2,5,9", "--sentences", 3
    assert command(*arguments)[1].splitlines() == [
        f"{sentences[2]} [2]",
        f"{invented} [5]",
        "    ! Not in the evidence: Zanzibar",
        "",
        "Evidence (3 of 18 sentences, 2 cited):",
        f"[2] {sentences[2]}",
        f"[5] {sentences[5]}",
        "Not cited: [9]",
    ]
    first = json.loads(command(*arguments, "--format", "json")[1])["claims"][0]
    assert first == {"text": sentences[2], "cites": [2], "support": 1, "unsupported": []}
