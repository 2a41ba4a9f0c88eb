"""`evisum summarize`."""

import argparse
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from functools import cache, partial
from itertools import chain, islice, tee
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from tqdm import tqdm

from evisum.arguments import add_controls, add_summary_arguments, options_of
from evisum.documents import CHUNK_DOCUMENTS, Document, chunks, length_of
from evisum.explorer import page, state
from evisum.output import Output, require_new_or_unfinished, resumable
from evisum.readers import read_documents
from evisum.report import as_text
from evisum.result import Result
from evisum_core import hosts
from evisum_core.errors import InputError, report
from evisum_core.files import digest

if TYPE_CHECKING:
    from evisum.summarizer import Summarizer

Items = Iterator[Document | InputError]

_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".json": "json", ".jsonl": "json"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help='a document, table, transcript, mailbox or folder, or "-"')
    add("--format", choices=["text", "json", "html"], help="default: by the suffix of --output, or text")
    add("--output", type=Path, metavar="PATH", help="a new file to write, or an interrupted job's, to continue it")
    add("--explain", action="store_true", help="add each sentence's terms; in JSON, the matrices and token traces")
    add_summary_arguments(parser)
    add_controls(parser)
    parser.set_defaults(run=_summarize)


@hosts.joined()
def _summarize(arguments: argparse.Namespace) -> int:
    """The status is 1 if any document failed. The others are still summarized."""
    options, path = options_of(arguments), arguments.output
    arguments.format = arguments.format or _FORMAT_OF_SUFFIX.get(path.suffix.lower() if path else "", "text")
    if not hosts.is_lead():
        deque(_outcomes(_loaded(arguments)[0], arguments, True, iter(())), maxlen=0)
        return 0
    if not arguments.files and sys.stdin.isatty():
        raise InputError("give a file to summarize, or pipe a text in")
    if path:
        require_new_or_unfinished(path)
    items, unread = _read(arguments), 0
    while isinstance(first := next(items, None), InputError):
        report(first)
        unread += 1
    if first is None:
        return 1
    opening = [first, *islice(items, 1)]
    items, several = chain(opening, items), len(opening) + unread > 1

    # After the input is known to be good: importing JAX takes a second.
    from evisum.choosing import extracts
    from evisum.encodings import OnDisk
    from evisum.selector_model import SelectorModel

    summarizer, identity = _loaded(arguments)
    if not several:
        summarizer.encodings = OnDisk(identity())
        usual = not (extracts(summarizer.model, options) or options.sizes_evidence)
        if usual and isinstance(summarizer.model, SelectorModel):
            Thread(target=summarizer.model.abstractor.warm_up).start()
    outcomes = partial(_outcomes, summarizer, arguments, several)
    head = page.opening() if arguments.format == "html" else ""
    if not path:
        return int(_reported(_printed(head, outcomes(items)), arguments, several, unread) > 0)
    job = [identity(), astuple(options), arguments.format, arguments.explain, arguments.entailment]
    with resumable(path, digest(job), head) as output:
        return int(_reported(_written(items, outcomes, output), arguments, several, unread) > 0)


def _loaded(arguments: argparse.Namespace) -> tuple["Summarizer", Callable[[], str]]:
    """With the model's identity. That reads all its weights, so it is taken only where something is stored by it."""
    from evisum.encodings import InMemory
    from evisum.loading import model_identity, workdir_of
    from evisum.summarizer import Summarizer
    from evisum_core.runtime import chosen_precision

    precision = chosen_precision(arguments.precision, trained=arguments.model is not None)
    workdir = workdir_of(arguments.model)
    summarizer = Summarizer.load(workdir, precision, arguments.entailment)
    summarizer.encodings = InMemory(0)
    return summarizer, cache(partial(model_identity, summarizer.model, workdir, precision))


def _outcomes(
    summarizer: "Summarizer", arguments: argparse.Namespace, several: bool, items: Items
) -> Iterator[str | InputError]:
    """Each of the lead's `items`, as it is to be printed. All processes of a job take a share of them."""
    from evisum.choosing import extracts
    from evisum_core.replicas import job_devices

    options = options_of(arguments)

    def rendered(result: Result) -> str:
        if arguments.format == "json":
            return result.to_json(arguments.explain) + "\n"
        if arguments.format == "html":
            return page.entry(state.whole_state(result))
        return as_text(result, extracts(summarizer.model, options), several, arguments.explain) + "\n"

    def own(share: Iterable[Document | InputError]) -> Iterator[str | InputError]:
        return (x if isinstance(x, InputError) else rendered(x) for x in summarizer.outcomes(share, options))

    if hosts.count() == 1:
        return own(items)
    runs = chunks(items, CHUNK_DOCUMENTS, length_of, job_devices())
    shared = iter(lambda: hosts.on_lead(lambda: next(runs, [])), [])
    return (outcome for chunk in shared for outcome in hosts.over_hosts(own, chunk))


def _read(arguments: argparse.Namespace, skim: bool = False) -> Items:
    own = [arguments.output.resolve()] if arguments.output else []
    return (item for name in arguments.files or ["-"] for item in read_documents(name, arguments.column, own, skim))


def _printed(head: str, outcomes: Iterable[str | InputError]) -> Iterator[str | None]:
    """Each document's error, if it has one. `head` precedes the first summary."""
    for outcome in outcomes:
        if isinstance(outcome, str):
            with tqdm.external_write_mode():
                print(head + outcome, end="", flush=True)
            head = ""
        yield None if isinstance(outcome, str) else str(outcome)


def _written(
    items: Items, outcomes: Callable[[Items], Iterator[str | InputError]], output: Output
) -> Iterator[str | None]:
    """The same for a file, beginning with the documents that an interrupted job had done."""
    for entry in output.earlier:
        if entry.key != _key(next(items, None)):
            raise InputError("the input has changed since this job stopped, so give another --output")
        yield entry.error
    items, named = tee(items)
    for outcome, item in zip(outcomes(items), named, strict=True):
        text, error = (outcome, None) if isinstance(outcome, str) else ("", str(outcome))
        output.write(_key(item), text, error)
        yield error


def _key(item: Document | InputError | None) -> str:
    return digest(item if isinstance(item, Document) else str(item))


def _reported(errors: Iterable[str | None], arguments: argparse.Namespace, several: bool, unread: int) -> int:
    """How many documents failed, with the `unread` ones ahead of them."""
    shown, failures = several and sys.stderr.isatty(), unread
    countable = shown and arguments.files and all(Path(x).is_file() or Path(x).is_dir() for x in arguments.files)
    total = sum(1 for _ in _read(arguments, skim=True)) if countable else None
    bar = tqdm(errors, "Summarizing", total, unit="document", initial=unread, smoothing=0, disable=not shown)
    for error in filter(None, bar):
        with tqdm.external_write_mode():
            report(error)
        failures += 1
    return failures
