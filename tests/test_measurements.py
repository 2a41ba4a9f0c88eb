"""The commands behind the figures for citations, long documents and precisions."""

import pytest

from experiments import citations, long_documents, precisions
from tests.helpers import ARTICLE, write_rows


def table(capsys):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()[2:]]


def test_citations_are_scored_on_the_even_rows(tmp_path, capsys):
    def labelled(text, start, votes):
        return {"text": text, "support_groups": [[{"start": start, "text": "x" * 10}]], "supported_votes": votes}

    claims = [labelled("The dam was sold.", 0, [True]), labelled("The lake froze.", 0, [True, False])]
    claims += [labelled("The lake froze in Zanzibar.", 18, [True, True, False])]
    row = {"document": "The dam was sold. The lake froze over.", "summary_sentences": claims}
    write_rows(tmp_path / "rows", [row, {}, row])
    assert citations.main(["--attribution", str(tmp_path / "rows"), "--faithfulness", str(tmp_path / "rows")]) == 0
    assert [(cells[1], cells[3]) for cells in table(capsys)] == [("6", "0.667"), ("6", "1.000"), ("6", "0.250")]


def test_long_documents_are_compared_at_one_length(selector_workdir, tmp_path, capsys):
    write_rows(tmp_path / "trains.jsonl", [{"document": ARTICLE, "summary": ARTICLE[:200]}])
    assert long_documents.main([str(tmp_path / "trains.jsonl"), "--model", str(selector_workdir)]) == 0
    model, truncated, opening = table(capsys)[:3]
    assert int(truncated[2]) <= int(model[2]) == int(opening[2]) and float(opening[3]) > float(model[3])


def test_precisions_are_compared_with_the_first_and_replayed(selector_workdir, tmp_path, capsys):
    write_rows(tmp_path / "rows.jsonl", [{"document": ARTICLE[start:], "summary": ARTICLE[:99]} for start in (0, 300)])
    arguments = [tmp_path / "rows.jsonl", tmp_path, "--model", selector_workdir, "--precisions", "float32", "int8"]
    assert precisions.main(list(map(str, arguments))) == 0
    exact, rounded = table(capsys)
    assert exact[1].endswith("(+0.00%)") and exact[-2:] == ["100%", "2 of 2"]
    assert rounded[1] != exact[1] and float(rounded[1][:5]) == pytest.approx(float(exact[1][:5]), rel=0.02)
