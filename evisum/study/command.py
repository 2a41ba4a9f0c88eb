"""`evisum study`."""

import argparse
import json
import random
from pathlib import Path

from evisum.arguments import at_least
from evisum.evaluation.corpus import read_items
from evisum.evaluation.dataset import add_data_arguments, locate_dataset
from evisum.evaluation.predictions import read_summaries
from evisum.study.design import CRITERIA, LETTERS, USUAL_CRITERIA, Subject, design, instructions
from evisum.study.folder import KEY, SHEETS, Key, write_study
from evisum.study.questions import read_questions, write_marks_sheet, write_question_sheet
from evisum_core.errors import InputError
from evisum_core.files import digest
from evisum_core.tables import as_terminal_text, markdown_document

_USUAL_DOCUMENTS = {"questions": 20, "ranking": 20, "rating": 200}
_HELP = {
    "questions": "write a sheet of references, for you to put questions to",
    "qa": "write sheets on which raters answer those questions from a summary",
    "ranking": "write sheets on which raters choose the best and the worst summary",
    "rating": "write sheets on which raters rate each summary from 1 to 5",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True)
    for kind, description in _HELP.items():
        step = steps.add_parser(kind, help=description)
        step.set_defaults(run=_write_questions if kind == "questions" else _write_sheets, criteria=None)
        add = step.add_argument
        add_data_arguments(step, is_required=True)
        add("--output", type=Path, required=True, help=f"a new {'.csv file' if kind == 'questions' else 'folder'}")
        add("--rows", type=at_least(1), metavar="N", help="use the first N rows")
        add("--seed", type=at_least(0), default=0, help="of the documents drawn, and of every order")
        add("--delimiter", choices=[",", ";"], default=",", help='";" for Excel where the decimal mark is a comma')
        if kind == "qa":
            add("--questions", type=Path, required=True, metavar="FILE", help="the filled sheet of questions")
        else:
            add("--documents", type=at_least(1), default=_USUAL_DOCUMENTS[kind], metavar="N", help="(%(default)s)")
        if kind != "questions":
            add("--predictions", action="append", required=True, type=Path, metavar="FILE", help="may be repeated")
            add("--reference", action="store_true", help="judge the reference summaries too")
            add("--raters", type=at_least(1), default=3, metavar="N", help="judgements of each summary (3)")
        if kind in ("ranking", "rating"):
            add("--criteria", nargs="+", choices=CRITERIA, help=f"({' '.join(USUAL_CRITERIA[kind])})")
    mark = steps.add_parser("mark", help="gather the answers of a qa study, for you to mark")
    score = steps.add_parser("score", help="score the filled sheets")
    score.add_argument("--format", choices=["text", "json", "markdown"], default="text")
    for step, run in ((mark, _mark), (score, _score)):
        step.add_argument("folder", type=Path, metavar="FOLDER")
        step.set_defaults(run=run)


def _drawn(rows: int, arguments: argparse.Namespace) -> list[int]:
    return random.Random(arguments.seed).sample(range(rows), min(arguments.documents, rows))


def _write_questions(arguments: argparse.Namespace) -> int:
    items = read_items(locate_dataset(arguments.data, arguments.split))[: arguments.rows]
    write_question_sheet(arguments.output, [items[row] for row in _drawn(len(items), arguments)], arguments.delimiter)
    print(f"In {arguments.output}, put two or three questions to each reference, with their answers.")
    return 0


def _write_sheets(arguments: argparse.Namespace) -> int:
    kind, corpus = arguments.step, read_items(locate_dataset(arguments.data, arguments.split))
    items = corpus[: arguments.rows]
    summaries = {str(path): read_summaries(path, corpus, len(items)) for path in arguments.predictions}
    references = [item.reference for item in items]
    if copies := [name for name, found in summaries.items() if found == references]:
        raise InputError(
            f'{copies[0]} gives the references; beside a "summary", a prediction must be named "prediction"'
        )
    if arguments.reference:
        summaries["the reference"] = references
    if kind == "ranking" and not 2 <= len(summaries) <= len(LETTERS):
        raise InputError(f"a ranking needs from 2 to {len(LETTERS)} systems, not {len(summaries)}")
    questions = read_questions(arguments.questions, items) if kind == "qa" else {}
    subjects = [
        Subject(row, items[row].id, items[row].document, [x[row] for x in summaries.values()], questions.get(row, ()))
        for row in questions or _drawn(len(items), arguments)
    ]
    criteria = list(dict.fromkeys(arguments.criteria or USUAL_CRITERIA[kind]))
    # Codes follow the content, so that the sheets of one study are not taken for another's.
    rng = random.Random(digest([arguments.seed, kind, subjects]))
    key, sheets = design(Key(kind, list(summaries), criteria, arguments.delimiter, {}), subjects, arguments.raters, rng)
    write_study(arguments.output, key, sheets, instructions(kind, criteria))
    print(
        f"{len(sheets)} sheets on {len(subjects)} documents are in {arguments.output / SHEETS}. Give each to another "
        f"rater with the instructions, keep {KEY} from them, and put the filled sheets back."
    )
    return 0


def _mark(arguments: argparse.Namespace) -> int:
    print(f"In {write_marks_sheet(arguments.folder)}, mark each answer: 1 if right, 0.5 if partly right, else 0.")
    return 0


def _score(arguments: argparse.Namespace) -> int:
    from evisum.study.scoring import score_blocks, score_study  # SciPy would slow the start of every command.

    scores = score_study(arguments.folder)
    render = markdown_document if arguments.format == "markdown" else as_terminal_text
    print(json.dumps(scores) if arguments.format == "json" else render(score_blocks(scores)))
    return 0
