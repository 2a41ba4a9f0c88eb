"""Reads documents from files, folders and standard input."""

import os
from collections.abc import Container, Iterator
from gzip import GzipFile
from io import BufferedReader, BytesIO
from pathlib import Path

from evisum.documents import Document, require_text
from evisum.readers.encoding import decode
from evisum.readers.formats import Format, format_of
from evisum.readers.json_rows import read_json, read_json_lines
from evisum.readers.source import MAX_FILE_BYTES, MAX_TEXT_BYTES, content, label_of, opened, read_text
from evisum.readers.tables import read_csv
from evisum_core.data import stories
from evisum_core.errors import InputError

__all__ = ["read_documents", "read_text"]


def read_documents(
    name: str, column: str | None = None, skip: Container[Path] = (), skim: bool = False
) -> Iterator[Document | InputError]:
    """The documents of a file, a folder, or standard input for "-". A bad file or row gives its error; reading goes on.

    `column` names the field of a table that holds the documents. `skip` has resolved paths to leave out of a folder.
    With `skim`, which is for counting, a file that is one document is given without its text.
    """
    if name == "-" or not os.path.isdir(name):
        yield from _file(name, column, skim)
        return
    item = None
    for item in _folder(Path(name), column, skip, skim):
        yield item
    if item is None:
        yield InputError(f"{label_of(name)} is a folder with no files to read")


def _folder(folder: Path, column: str | None, skip: Container[Path], skim: bool) -> Iterator[Document | InputError]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield InputError(f"{label_of(str(folder))} cannot be read: {error.strerror}")
        return
    # A browser saves the scripts and images of page.html in page_files.
    assets = {f"{path.stem}_files" for path in paths if path.suffix.lower() in (".html", ".htm")}
    for path in paths:
        if path.name.startswith((".", "~$")) or path.name in assets or Path(os.path.realpath(path)) in skip:
            continue
        if os.path.isdir(path) and not os.path.islink(path):
            yield from _folder(path, column, skip, skim)
        elif os.path.exists(path) and not os.path.isfile(path):  # A pipe would wait for ever, and a link may loop.
            yield InputError(f"{label_of(str(path))} is not a regular file; name it by itself to have it read")
        else:
            yield from _file("./-" if str(path) == "-" else str(path), column, skim)


def _file(name: str, column: str | None, skim: bool) -> Iterator[Document | InputError]:
    label = label_of(name)
    try:
        with opened(name) as file:
            format_ = format_of(name, file.peek(), column)
            if (documents := _read_collection(file, format_, column, label)) is not None:
                yield from documents
            elif skim:
                yield Document(name, "")
            else:
                document = _whole_file(file, format_, label)
                require_text(document.text, label)
                yield document._replace(id=os.fsencode(name).decode(errors="replace"))
    except InputError as error:
        yield error
    except RecursionError:
        yield InputError(f"{label} is nested too deeply to be read")


def _read_collection(
    file: BufferedReader, format_: Format, column: str | None, label: str
) -> Iterator[Document | InputError] | None:
    """Returns the rows or messages of `file`, or None if its format is a single document."""
    if format_ is Format.JSON_LINES:
        return read_json_lines(file, column, label)
    if format_ is Format.JSON:
        return read_json(file, column, label)
    if format_ in (Format.CSV, Format.TSV):
        return read_csv(file, column, label, is_tsv=format_ is Format.TSV)
    if format_ is Format.XLSX:
        from evisum.readers.workbook import read_workbook

        return read_workbook(content(file, MAX_FILE_BYTES, label), column, label)
    if format_ is Format.PARQUET:
        from evisum.readers.parquet import read_parquet

        has_random_access = file.seekable() and not isinstance(file.raw, GzipFile)  # The metadata is at the end.
        return read_parquet(file if has_random_access else BytesIO(content(file, MAX_FILE_BYTES, label)), column, label)
    if format_ is Format.MBOX:
        from evisum.readers.mail import read_mailbox

        return read_mailbox(file, label)
    return None


def _whole_file(file: BufferedReader, format_: Format, label: str) -> Document:
    """Each reader is imported on use, so that plain text pays for none of their libraries."""
    if format_ is Format.PDF:
        from evisum.readers.pdf import read_pdf

        return read_pdf(content(file, MAX_FILE_BYTES, label), label)
    if format_ is Format.DOCX:
        from evisum.readers.word import read_docx

        return read_docx(content(file, MAX_FILE_BYTES, label), label)
    if format_ is Format.EML:
        from evisum.readers.mail import MAX_MESSAGE_BYTES, read_message

        return read_message(content(file, MAX_MESSAGE_BYTES, label), label)
    text = decode(content(file, MAX_TEXT_BYTES, label), label, is_html=format_ is Format.HTML)
    if format_ in (Format.VTT, Format.SRT):
        from evisum.readers.subtitles import read_subtitles

        return read_subtitles(text, format_ is Format.SRT, label)
    if format_ is Format.HTML:
        from evisum.readers.web import read_html

        return read_html(text, label)
    if format_ is Format.MARKDOWN:
        from evisum.readers.markdown import read_markdown

        return read_markdown(require_text(text, label), label)
    return Document(label, stories.article(text) if format_ is Format.STORY else text)
