"""Files of predictions: JSON Lines as `evisum summarize` writes them, or plain text with one summary a line."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evisum.evaluation.corpus import Item
from evisum.readers import read_text
from evisum_core.data import rows
from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

_PREDICTION_KEYS = "prediction", "generated_summary"  # Beside one of these, "summary" is the reference.
_SENTENCE_MARK = re.compile("<[nq]>")  # As PEGASUS and BertSum write them.


class Prediction(NamedTuple):
    summary: str
    evidence: Sequence[Sequence[int]] | None = None  # Spans of the document, if the summary came from them alone.
    warnings: Sequence[str] = ()


class _Line(NamedTuple):
    id: str | None
    summary: str
    source: str  # The document, if the line repeats it.
    other_fields: Sequence[str] = ()  # Those with text that could be the prediction, if "summary" is the reference.


def as_json_lines(items: Sequence[Item], predictions: Sequence[Prediction]) -> str:
    def fields(item: Item, prediction: Prediction) -> dict[str, Any]:
        found = prediction.evidence
        spans = None if found is None else [{"start": start, "end": end} for start, end in found]
        return {"id": item.id, **prediction._asdict(), "evidence": spans}

    return "".join(json.dumps(fields(*pair)) + "\n" for pair in zip(items, predictions, strict=True))


def read_summaries(path: Path, corpus: Sequence[Item], count: int) -> list[str]:
    """One for each of the first `count` items. Lines with ids may stand in any order."""
    lines = _lines(path, len(corpus))
    named = sum(line.id is not None for line in lines)
    if 0 < named < len(lines):
        raise InputError(f'{path} has an "id" in only {named} of its {len(lines)} rows')
    if named:
        lines = _by_id(path, lines, [str(item.id) for item in corpus], count)
    elif len(lines) not in (count, len(corpus)):
        raise InputError(f"{path} has {len(lines)} summaries without ids, for {count} documents")
    for line, item in zip(lines, corpus, strict=False):
        if line.source and collapse_spaces(line.source) != collapse_spaces(item.document):
            raise InputError(f"{path} holds another text than the data for the id {item.id!r}")
    if lines[0].other_fields and all(x.summary == item.reference for x, item in zip(lines, corpus, strict=False)):
        names = " or ".join(f'"{name}"' for name in lines[0].other_fields)
        raise InputError(f'"summary" in {path} holds the references. If {names} is to be scored, name it "prediction"')
    return [_SENTENCE_MARK.sub("\n", line.summary) for line in lines[:count]]


def _lines(path: Path, corpus_size: int) -> list[_Line]:
    if path.name.lower().endswith(rows.SUFFIXES):
        return list(rows.parsed_lines(path, _parse))
    text = read_text(str(path))
    if path.suffix.lower() in (".csv", ".tsv", ".json") or text.lstrip().startswith('{"'):
        raise InputError(f"{path} is not plain text with one summary a line; JSON Lines must be named .jsonl")
    lines = re.split(r"\r\n|\r|\n", text)
    if not lines[-1]:
        lines.pop()
    while len(lines) > corpus_size and not lines[-1].strip():  # Any other blank line is an empty summary.
        lines.pop()
    return [_Line(None, line, "") for line in lines]


def _parse(line: bytes, number: int) -> _Line:
    fields = rows.parse_object(line)
    name = next(filter(fields.__contains__, _PREDICTION_KEYS), "summary")
    if fields.get(name) is None:
        raise InputError(f'no text as "summary" or "prediction" among its fields {list(fields)}')
    source = fields.get("document") or ("sentences" in fields and fields.get("text"))
    identifier = str(fields["id"]) if "id" in fields else None
    texts = [key for key, value in fields.items() if isinstance(value, str) and " " in value.strip()]
    other_fields = [key for key in texts if name == "summary" and key not in ("id", "summary", "document", "text")]
    return _Line(identifier, rows.text_field(fields, name), source if isinstance(source, str) else "", other_fields)


def _by_id(path: Path, lines: list[_Line], known: list[str], count: int) -> list[_Line]:
    present, wanted = [str(line.id) for line in lines], known[:count]
    if len(present) >= count and present == known[: len(present)]:
        return lines
    for ids, owner in ((present, path), (wanted, "the data")):
        for name, times in Counter(ids).most_common(1):
            if times > 1:
                raise InputError(f"{owner} has the id {name!r} {times} times, so predictions cannot be matched by id")
    found = dict(zip(present, lines, strict=True))
    if "0" in found and "0" not in known:
        raise InputError(
            f"{path} counts its ids from 0, and the data does not: a row without an id has its line number"
        )
    if missing := [name for name in wanted if name not in found]:
        raise InputError(f"{path} has no prediction for {len(missing)} of the documents, such as {missing[0]!r}")
    return [found[name] for name in wanted]
