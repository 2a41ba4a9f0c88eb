import gzip
import random
from email.message import EmailMessage

import pytest

from evisum.blocks import Block, BlockKind
from evisum.readers import read_documents
from evisum_core.errors import InputError
from tests.reader_support import READER_CASES, brief

BODY = "Zoë’s café opens in May."
TIME = "2024-03-04T10:00:00+01:00"
ENVELOPE = b"From zoe@example.org Mon Mar  4 10:00:00 2024\n"


def build_message(body=BODY, **options):
    message = EmailMessage()
    message["From"] = '"Quill, Zoë" <zoe@example.org>'
    message["Subject"], message["Date"] = "Café", "Mon, 4 Mar 2024 10:00:00 +0100"
    message.set_content(body, **options)
    return message


def test_mailbox_case():
    (document,) = read_documents(str(READER_CASES / "mail.mbox"))
    assert (document.text, document.blocks[0].speaker) == ("The café will reopen in May.", "a@example.org")


@pytest.mark.parametrize("charset", ["utf-8", "windows-1252", "macintosh"])
@pytest.mark.parametrize("transfer_encoding", ["8bit", "quoted-printable", "base64"])
def test_message_is_decoded(read, charset, transfer_encoding):
    (document,) = read("a.eml", bytes(build_message(charset=charset, cte=transfer_encoding)))
    assert (document.id, document.text) == ("a.eml", f"Café\n\n{BODY}")
    assert document.blocks == [
        Block(0, BlockKind.TITLE, "Quill, Zoë", TIME),
        Block(6, BlockKind.PARAGRAPH, "Quill, Zoë", TIME),
    ]


@pytest.mark.parametrize("charset", ["us-ascii", "iso-8859-1", "unknown", "utf-8"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_wrong_charset_does_not_garble(read, charset, encoding):
    content = f"Subject: Café\nDate: soon\nContent-Type: text/plain; charset={charset}\n\n{BODY}"
    assert read("a.eml", content.encode(encoding))[0].text == f"Café\n\n{BODY}"


def test_html_body_is_extracted(read):
    message = build_message(" ")
    message.add_alternative("<p>It may <s>not </s>open.</p><p hidden>Preview</p><ul><li>In May</li></ul>", "html")
    (document,) = read("a.eml", bytes(message))
    assert document.text == "Café\n\nIt may open.\n\nIn May"
    assert document.blocks[-1] == Block(20, BlockKind.LIST_ITEM, "Quill, Zoë", TIME)


def test_inline_parts_are_read_once(read):
    message, forwarded = build_message(), EmailMessage()
    forwarded["From"] = "ida@example.org"
    forwarded.set_content("Forwarded.")
    message.add_alternative(f"<p>{BODY}</p>", "html")
    message.add_attachment(b"%PDF", "application", "pdf", filename="plan.pdf")
    message.add_attachment("Second part.", disposition="inline")
    message.add_attachment(forwarded)
    (document,) = read("a.eml", bytes(message))
    assert document.text == f"Café\n\n{BODY}\n\nSecond part.\n\nForwarded."
    assert document.blocks[-1].speaker == "ida@example.org"
    assert document.warnings == ["The attachment 'plan.pdf' was left out."]


def test_quoted_text_is_not_attributed_to_sender(read):
    body = "> Will it\n> open?\nYes.\n\n-----Original Message-----\nFrom: Ida\n\nOld."
    (document,) = read("a.eml", bytes(build_message(body)))
    assert document.text.startswith("Café\n\nWill it\nopen?\n\nYes.\n\n")
    assert [bool(block.speaker) for block in document.blocks] == [True, False, True, False, False]


def test_comparison_is_not_a_quotation(read):
    assert read("a.eml", "From: a\n\nWe had\n>5 cases.")[0].text == "We had\n>5 cases."


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_mailbox_has_a_document_for_each_message(read, line_end):
    messages = [b"Message-ID: <a@b>\n\n>From here on.\n\nFrom May on\nNote: open.", b"To: a\n\n", b"To: a\n\nLast."]
    content = b"".join(ENVELOPE + message + b"\n\n" for message in messages).replace(b"\n", line_end)
    assert brief(read("a.mbox.gz", gzip.compress(content))) == [
        ("a@b", "From here on.\n\nFrom May on\nNote: open."),
        "a.mbox.gz, message 2 is empty",
        (3, "Last."),
    ]


def test_oversized_message_is_skipped(read, monkeypatch):
    monkeypatch.setattr("evisum.readers.mail.MAX_MESSAGE_BYTES", 100)
    error, document = brief(read("a.mbox", ENVELOPE + b"To: a\n\n" + b"Long.\n" * 99 + ENVELOPE + b"To: a\n\nShort."))
    assert "message 1 is larger than" in error and document == (2, "Short.")


def test_damaged_messages_give_documents_or_one_line_errors(read):
    rng, message = random.Random(0), build_message(cte="base64")
    message.add_attachment(b"x", "image", "png", filename="é.png")
    message.set_boundary("boundary")
    content = bytes(message)
    for _ in range(300):
        offset = rng.randrange(len(content))
        (item,) = read("a.eml", content[:offset] + rng.randbytes(2) + content[offset + 2 :])
        assert str(item).isprintable() if isinstance(item, InputError) else repr(item).encode()
