"""Reads e-mail messages and streams mailboxes."""

import email
import email.errors
import email.policy
import email.utils
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from functools import partial
from itertools import chain, groupby, pairwise

from evisum.blocks import BlockKind, BlockText, join_blocks
from evisum.documents import Document, require_text
from evisum.readers.encoding import decode
from evisum.readers.lines import open_text
from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

MAX_MESSAGE_BYTES = 100_000_000  # With its attachments.
_MAX_HEADER_CHARACTERS = 2000  # The standard library parses a header in quadratic time.
_ENVELOPE = re.compile(r"From (?:\S*@|-|MAILER-DAEMON|\S+ +(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|\s*\Z)")
_HEADER_FIELD = re.compile(r"[\w-]+:")
_ESCAPED_FROM = re.compile(rb"(?<=[\r\n])>(>*From )")
_QUOTE_PREFIX = re.compile(r"(?:> ?)*")
_QUOTED_MESSAGE = re.compile(r"-+ ?(?:Original Message|Forwarded message) ?-+|Begin forwarded message:", re.IGNORECASE)
_QUOTED_HEADERS = re.compile(r"\*?From:.*\n+\*?(?:Sent|Date):|On .{10,200} wrote:\Z", re.DOTALL)
# Mail clients declare these charsets for text in their supersets.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949", "shift_jis": "cp932"}


def read_mailbox(file: io.BufferedReader, label: str) -> Iterator[Document | InputError]:
    """Yields a document or an error for each message. Its id is its Message-ID, or else its number from 1."""
    number = 0
    for number, data in enumerate(_split_messages(file, label), 1):
        message_label = f"{label}, message {number}"
        try:
            if len(data) > MAX_MESSAGE_BYTES:
                raise InputError(f"{message_label} is larger than {MAX_MESSAGE_BYTES // 10**6} MB, the limit")
            document = read_message(_ESCAPED_FROM.sub(rb"\1", data), message_label)
            yield document._replace(id=document.id or number)
        except InputError as error:
            yield error
        except RecursionError:
            yield InputError(f"{message_label} is nested too deeply to be read")
    if not number:
        raise InputError(f"{label} is empty")


def read_message(data: bytes, label: str) -> Document:
    """Returns the subject and the body of the message in `data`, with its Message-ID as the id."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decode(data, label).encode()
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    warnings: list[str] = []
    try:
        text, blocks = join_blocks(_read_message_blocks(message, warnings, label))
    except (ValueError, IndexError, AttributeError, TypeError) as error:  # From a malformed MIME parameter or header.
        raise InputError(f"{label} has a damaged header: {str(error)[:100]!r}") from error
    message_id = _get_header(message, "Message-ID", label).strip("<>")
    return Document(message_id, require_text(text, label), warnings=warnings, blocks=blocks)


def _split_messages(file: io.BufferedReader, label: str) -> Iterator[bytes]:
    """Yields each message, cut just over `MAX_MESSAGE_BYTES`. The `mailbox` module cannot read a pipe or gzip."""
    message = bytearray()
    with open_text(file, label) as text:
        for line, next_line in pairwise(chain(iter(partial(text.readline, 1 << 20), ""), [""])):
            if _ENVELOPE.match(line) and _HEADER_FIELD.match(next_line):
                if message.strip():
                    yield bytes(message)
                message = bytearray()
            elif len(message) <= MAX_MESSAGE_BYTES:
                message += line.encode(errors="surrogateescape")
    if message.strip():
        yield bytes(message)


def _read_message_blocks(message: Message, warnings: list[str], label: str) -> Iterator[BlockText]:
    speaker, time = _get_sender(message, label), None
    with suppress(ValueError, OverflowError):
        time = email.utils.parsedate_to_datetime(_get_header(message, "Date", label)).isoformat()
    yield BlockText(_decode_words(_get_header(message, "Subject", label)), BlockKind.TITLE, speaker, time)
    for part in _select_parts(message, warnings, label):
        if part.is_multipart():  # A forwarded message.
            yield from _read_message_blocks(_get_subparts(part)[0], warnings, label)
            continue
        is_history = False
        for block, is_quoted in _read_body(part, warnings, label):
            # Quoted text has another author. Without ">" prefixes, it extends to the end of the body.
            is_history |= bool(_QUOTED_MESSAGE.search(block.text) or _starts_history(block.text, part))
            yield block if is_quoted or is_history else block._replace(speaker=speaker, time=time)


def _starts_history(text: str, part: Message) -> bool:
    is_attribution = text.startswith("On ")
    return bool(_QUOTED_HEADERS.match(text)) and (not is_attribution or part.get_content_subtype() == "html")


def _select_parts(part: Message, warnings: list[str], label: str) -> Iterator[Message]:
    """Yields the text parts and forwarded messages that a mail client shows inline. Plain text is preferred."""
    content_type = part.get_content_type()
    if content_type in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        raise InputError(f"{label} is encrypted, or is signed as a binary")
    if content_type == "message/rfc822":
        yield part
    elif part.get_content_maintype() == "multipart":
        if not part.is_multipart():
            raise InputError(f"{label} is damaged: its MIME boundary is missing")
        subparts = _get_subparts(part)
        if content_type == "multipart/alternative":
            subparts = sorted(subparts, key=_rank_alternative)[:1]
        for subpart in subparts:
            yield from _select_parts(subpart, warnings, label)
    elif content_type in ("text/plain", "text/html") and part.get_content_disposition() != "attachment":
        yield part
    elif not content_type.endswith("-signature"):
        warnings.append(f"The attachment {_decode_words(part.get_filename() or content_type)!r} was left out.")


def _get_subparts(part: Message) -> list[Message]:
    return [subpart for subpart in part.get_payload() if isinstance(subpart, Message)]


def _rank_alternative(part: Message) -> int:
    if part.is_multipart():
        return 1
    if not str(part.get_payload()).strip():
        return 3
    return {"text/plain": 0, "text/html": 1}.get(part.get_content_type(), 2)


def _read_body(part: Message, warnings: list[str], label: str) -> Iterator[tuple[BlockText, bool]]:
    """Yields the blocks of a text part, each with whether it is quoted."""
    if not (text := _decode_body(part, label)).strip():
        return
    if part.get_content_subtype() == "html":
        yield from ((block, False) for block in _read_html_blocks(text, warnings, label))
        return
    deletes_space = str(part.get_param("delsp")).lower() == "yes"  # RFC 3676: the space marks a wrapped line.
    lines = re.split(r"\r\n|\r|\n", text)
    unquoted_lines = [line[prefix.end() :] if (prefix := _QUOTE_PREFIX.match(line)) else line for line in lines]
    depths = [line[: len(line) - len(rest)].count(">") for line, rest in zip(lines, unquoted_lines, strict=True)]
    if not any(depth and line.startswith(("> ", ">>")) for depth, line in zip(depths, lines, strict=True)):
        unquoted_lines, depths = lines, [0] * len(lines)  # ">5 cases" is a comparison.
    groups = groupby(zip(depths, unquoted_lines, strict=True), key=lambda pair: (pair[0], not pair[1].strip()))
    for (depth, _), group in groups:
        paragraph = "\n".join(line for _, line in group)
        yield BlockText((paragraph.replace(" \n", "") if deletes_space else paragraph).strip()), depth > 0


def _read_html_blocks(html: str, warnings: list[str], label: str) -> Iterator[BlockText]:
    from evisum.readers.web import read_html

    try:
        page = read_html(html, label)
    except InputError as error:
        if "has no text" not in str(error):  # A part between two images may be empty.
            raise
        return
    warnings.extend(page.warnings)
    starts = [(block.start, block.kind) for block in page.blocks] or [(0, BlockKind.PARAGRAPH)]
    for (start, kind), (end, _) in pairwise([*starts, (len(page.text), BlockKind.PARAGRAPH)]):
        yield BlockText(page.text[start:end].strip(), kind)


def _decode_body(part: Message, label: str) -> str:
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)
    if any(isinstance(defect, email.errors.InvalidBase64LengthDefect) for defect in part.defects):
        raise InputError(f"{label} is damaged: its body is not valid Base64")
    if (charset := part.get_content_charset()) and b"\0" not in data and not data.isascii():
        with suppress(UnicodeDecodeError):  # A declaration is often stale, and valid UTF-8 is no accident.
            return data.decode("utf-8-sig")
    with suppress(LookupError, UnicodeError):
        if charset:
            return data.decode(_SUPERSETS.get(charset, charset))
    return decode(data, label)


def _get_header(message: Message, name: str, label: str) -> str:
    value = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    return collapse_spaces(decode(str(value).encode(errors="surrogateescape"), label))[:_MAX_HEADER_CHARACTERS]


def _decode_words(value: str) -> str:
    """Decodes the RFC 2047 encoded words of a header's `value`."""
    return collapse_spaces(email.policy.default.header_factory("Subject", value)) if "=?" in value else value


def _get_sender(message: Message, label: str) -> str | None:
    """Returns the display name in the From header, or else its address."""
    value = _get_header(message, "From", label)
    name, bracket, address = value.rpartition("<")
    if not bracket:
        return _decode_words(value) or None
    return _decode_words(email.utils.unquote(name.strip())) or address.rstrip(">") or None
