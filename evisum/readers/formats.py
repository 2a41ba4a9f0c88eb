"""Tells a file's format from its first bytes and its name."""

import enum
import re
from pathlib import PurePath

from evisum.readers.columns import HEADER_ROWS, USUAL_COLUMNS
from evisum.readers.encoding import detect_stream_encoding
from evisum.readers.source import label_of
from evisum_core.data import stories
from evisum_core.errors import InputError

Format = enum.Enum("Format", "TEXT STORY MARKDOWN HTML PDF DOCX JSON_LINES JSON CSV TSV XLSX PARQUET VTT SRT EML MBOX")

_SUFFIXES = {
    stories.SUFFIX: Format.STORY,
    ".pdf": Format.PDF,
    ".docx": Format.DOCX,
    **dict.fromkeys((".md", ".markdown", ".mdown", ".mkd"), Format.MARKDOWN),
    **dict.fromkeys((".html", ".htm", ".xhtml"), Format.HTML),
    **dict.fromkeys((".jsonl", ".ndjson"), Format.JSON_LINES),
    ".json": Format.JSON,
    ".csv": Format.CSV,
    **dict.fromkeys((".tsv", ".tab"), Format.TSV),
    **dict.fromkeys((".xlsx", ".xlsm"), Format.XLSX),
    ".parquet": Format.PARQUET,
    ".vtt": Format.VTT,
    ".srt": Format.SRT,
    ".eml": Format.EML,
    **dict.fromkeys((".mbox", ".mbx"), Format.MBOX),
}
_AS_TEXT, _AS_ROWS = "save it as plain text, DOCX or PDF", "save it as XLSX or CSV"
_NOT_READ = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), _AS_ROWS),
    **dict.fromkeys(re.findall(r"\S+", ".doc .rtf .odt .pages .ppt .pptx .odp .epub .tex .ps .msg"), _AS_TEXT),
    **dict.fromkeys(re.findall(r"\S+", ".mht .mhtml .webarchive .xml .svg .ipynb .css .js .py"), _AS_TEXT),
    **dict.fromkeys((".zip", ".tar", ".tgz"), "unpack it, and give the folder"),
}
_PROLOGUE = r"(?:<\?xml[^>]*>\s*)?(?:<!--(?>.*?-->)\s*)*+"
_WEB_PAGE = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE | re.DOTALL)
_HTML_PART = re.compile(_PROLOGUE + r"<(?:head|meta|body|main|article|section|div|table|ul|h\d|p)[\s>]", re.I | re.S)
_JSON_LINE = re.compile(r'\{ *"[^"\n]*" *:(?:.*\}\s*?$|.*\Z)', re.MULTILINE)  # The head may end within the line.
_JSON = re.compile(r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*(?:,\s*"|\]\s*\Z)')
_WORKBOOK_PART = re.compile(rb"PK\x03\x04.{26}xl/", re.DOTALL)
_VTT = re.compile(r"WEBVTT(?:[ \t][^\r\n]*)?[\r\n]")
_SRT = re.compile(r"\d+\s+\d+:\d+:\d+[,.]\d+ *--> *\d+:\d")
_MBOX = re.compile(r"From (?:\S*@|-|MAILER-DAEMON|\S+ +[A-Z][a-z]{2} [A-Z][a-z]{2} +\d|(?=\r?\n)).*\n[\w-]+:")
_MAIL_HEADERS = re.compile(r"(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++")
# A message that is pasted from a mail client has none of these fields, and is plain text.
_TRANSPORT_FIELD = re.compile(r"^(?:MIME-Version|Message-ID|Received|Content-T[\w-]+):", re.IGNORECASE | re.MULTILINE)
_OTHER_MARKUP = {
    "RTF": (r"\{\\rtf", _AS_TEXT),
    "PostScript": ("%!PS", _AS_TEXT),
    "LaTeX": (r"\\documentclass", _AS_TEXT),
    "XML": (r"<\?xml|<!DOCTYPE|<(\w+)[^<>]*>\s*<\w.*</\1>\s*\Z", _AS_TEXT),
    "a MIME archive": ("From: <Saved by|MIME-Version:", _AS_TEXT),
}


def format_of(name: str, head: bytes, column: str | None) -> Format:
    """A signature outranks the suffix, and the suffix outranks the look of the text."""
    label, suffix = label_of(name), PurePath(name.lower().removesuffix(".gz")).suffix
    text = head.decode(detect_stream_encoding(head), errors="replace").lstrip()
    if not head:
        raise InputError(f"{label} is empty")
    if text.startswith("%PDF-"):
        return Format.PDF
    if suffix in _NOT_READ:
        raise InputError(f"{label}: {suffix} files are not read; {_NOT_READ[suffix]}")
    if head.startswith(b"PK\x03\x04"):
        is_workbook = _SUFFIXES.get(suffix) is Format.XLSX or (suffix != ".docx" and _WORKBOOK_PART.search(head))
        return Format.XLSX if is_workbook else Format.DOCX
    if head.startswith((b"PAR1\x15", b"PARE")) and b"\0" in head:
        return Format.PARQUET
    if head.startswith(b"\xd0\xcf\x11\xe0"):  # Office keeps both in one kind of container.
        raise InputError(f"{label} is encrypted, or in an old Office format; save it as DOCX or XLSX with no password")
    if _VTT.match(text):
        return Format.VTT
    if _WEB_PAGE.match(text):
        return Format.HTML
    if suffix in _SUFFIXES and not text.startswith("{\\rtf"):
        return _SUFFIXES[suffix]
    if _HTML_PART.match(text) and re.search(r"</\w+>|<meta\s", text):
        return Format.HTML
    if _JSON_LINE.match(text):
        return Format.JSON_LINES
    for pattern, format_ in ((_JSON, Format.JSON), (_SRT, Format.SRT), (_MBOX, Format.MBOX)):
        if pattern.match(text):
            return format_
    if _is_message(text):
        return Format.EML
    for kind, (opening, advice) in _OTHER_MARKUP.items():
        if re.match(opening, text, re.DOTALL):
            raise InputError(f"{label} is {kind}, which is not read; {advice}")
    return Format.CSV if (name == "-" and column is not None) or _has_header(text, column) else Format.TEXT


def _is_message(text: str) -> bool:
    headers = match[0] if (match := _MAIL_HEADERS.match(text)) else ""
    return bool(_TRANSPORT_FIELD.search(headers) and re.search(r"(?im)^From:(?! <Saved by)", headers))


def _has_header(text: str, column: str | None) -> bool:
    """Prose has a space after its commas, and a header row has none. Title lines may precede the header."""
    expected_titles = USUAL_COLUMNS if column is None else [column.lower()]
    for line in text.lower().splitlines()[:HEADER_ROWS]:
        titles = [title.strip('"') for title in re.split("[,;\t|]", line.rstrip(" "))]
        is_delimited = len(titles) > 1 and all(title == title.strip() for title in titles)
        is_requested = column is not None and (len(titles) == 1 or "id" in map(str.strip, titles))
        is_header = (is_delimited or is_requested) and all(len(title) < 40 for title in titles)
        if is_header and any(title.strip() in expected_titles for title in titles):
            return True
        if column is None and line.rstrip().endswith((".", "!", "?", ":")):  # Prose that quotes a table.
            return False
    return False
