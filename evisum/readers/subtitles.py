"""Reads WebVTT and SubRip transcripts as speakers' turns."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import webvtt

from evisum.blocks import SEPARATOR, Block, BlockKind
from evisum.documents import Document
from evisum.readers.inline import CONTEXT_CHARACTERS, render_subscript, render_superscript
from evisum_core.errors import InputError
from evisum_core.text import collapse_spaces

# Only known tags are markup, since files seldom escape the sign in "p < 0.05".
_TAG = re.compile(r"</?(?:[cibu]|ruby)(?:\.[^<>\s]*)?>|</?(?:v|lang|font|span)(?:[\s.][^<>]*)?>|<[\d:]+\.\d+>", re.I)
_OMITTED_SPAN = re.compile(r"<(s|del|strike|rt)>(?:[^<]|<(?!/?\1>))*+</\1>", re.IGNORECASE)
_SCRIPT_SPAN = re.compile(r"<(su[bp])>([^<>]*)</\1>", re.IGNORECASE)
_VOICE_TAG = re.compile(r"<v(?:\.[^<>\s]*)?\s([^<>]*)>")
_TURN_MARK = re.compile(r"(?:>>+|[-–—](?![\d–—-]|\.\d))\s*")
_SPEAKER_LABEL = re.compile(r"\[?([^\W\d][\w.,'’()-]*(?: [\w.,'’()/-]+){0,4})\]?:(?: |\Z)")
_NAME_PARTICLES = {"da", "de", "del", "der", "di", "du", "la", "le", "van", "von", "bin", "al"}
_TIMING_LINE = re.compile(r"^ *\d+:\d[\d:.,]* *[-–—]+ ?>", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?][\"”’')\]]*\Z")
_ROLLING_CUE_SHARE = 0.5


class _Line(NamedTuple):
    text: str
    voice: str | None
    time: str


def read_subtitles(text: str, is_srt: bool, label: str) -> Document:
    """Returns a paragraph for each turn, in which a block starts at each cue, so that a sentence may span cues."""
    lines = [line for cue in _drop_repeated_lines(_parse_cues(text, is_srt, label)) for line in cue]
    labels = _find_speaker_labels(lines)
    parts: list[str] = []
    blocks: list[Block] = []
    offset, speaker, starts_turn = 0, None, False
    for line_text, voice, time in lines:
        if mark := _TURN_MARK.match(line_text):
            line_text, speaker, starts_turn = line_text[mark.end() :], None, True
        if voice:
            speaker = voice
        elif (match := _SPEAKER_LABEL.match(line_text)) and match[1] in labels:
            line_text, speaker = line_text[match.end() :], match[1]
        elif not labels and parts and _SENTENCE_END.search(parts[-1]):  # A voice does not extend to later cues.
            speaker = None
        if not line_text:
            continue
        if parts:
            starts_turn |= speaker != blocks[-1].speaker
            parts.append(SEPARATOR if starts_turn else " ")
            offset += len(parts[-1])
        if not blocks or starts_turn or time != blocks[-1].time:
            blocks.append(Block(offset, BlockKind.TURN, speaker, time))
        parts.append(line_text)
        offset, starts_turn = offset + len(line_text), False
    return Document(label, "".join(parts), blocks=blocks)


def _parse_cues(text: str, is_srt: bool, label: str) -> list[list[_Line]]:
    prefix = f"{label} is not valid {'SubRip' if is_srt else 'WebVTT'}"
    try:
        track = webvtt.from_string(text.lstrip(), format="srt" if is_srt else "vtt")
    except webvtt.WebVTTError as error:
        raise InputError(f"{prefix}: {str(error)[:100]!r}") from error
    for issue in track.parse_issues:
        raise InputError(f"{prefix}: the block at line {issue.line} is not a cue: {' '.join(issue.lines)[:60]!r}")
    cues = []
    for caption in track.captions:
        markup = caption.text if is_srt else caption.raw_text
        if timing := _TIMING_LINE.search(markup):
            raise InputError(f"{prefix}: the cue after {caption.start} has the timing {timing[0].strip()!r}")
        cues.append(list(_split_cue(markup, is_srt, caption.start.partition(".")[0])))
    return list(filter(None, cues))


def _split_cue(markup: str, is_srt: bool, time: str) -> Iterator[_Line]:
    first_span, *voice_spans = _VOICE_TAG.split(_OMITTED_SPAN.sub("", markup))
    for voice, span in zip(["", *voice_spans[::2]], [first_span, *voice_spans[1::2]], strict=True):
        text = _SCRIPT_SPAN.sub(_render_script, _TAG.sub("", re.sub(r"(?i)<br ?/?>", "\n", span)))
        for line in filter(None, map(collapse_spaces, (text if is_srt else html.unescape(text)).split("\n"))):
            yield _Line(line, collapse_spaces(html.unescape(voice)) or None, time)


def _render_script(match: re.Match[str]) -> str:
    if match[1].lower() == "sub":
        return render_subscript(match[2])
    return render_superscript(match[2], match.string[max(match.start() - CONTEXT_CHARACTERS, 0) : match.start()])


def _drop_repeated_lines(cues: list[list[_Line]]) -> list[list[_Line]]:
    """Roll-up captions, such as YouTube's, repeat the previous cue's last lines. In other files, a repeat is speech."""
    overlaps = [_count_overlap(previous, cue) for previous, cue in pairwise(cues)]
    is_rolling = any(0 < overlap < len(cue) for overlap, cue in zip(overlaps, cues[1:], strict=True))
    if not is_rolling or sum(map(bool, overlaps)) <= _ROLLING_CUE_SHARE * len(overlaps):
        return cues
    return [cue[overlap:] for cue, overlap in zip(cues, [0, *overlaps], strict=True)]


def _count_overlap(previous: Sequence[_Line], cue: Sequence[_Line]) -> int:
    ends, starts = [line[:2] for line in previous[-3:]], [line[:2] for line in cue[:3]]
    return next((count for count in range(len(starts), 0, -1) if ends[-count:] == starts[:count]), 0)


def _find_speaker_labels(lines: Sequence[_Line]) -> set[str]:
    """Returns the names in prefixes such as "Nora Quill: ". An isolated prefix, such as "Note: ", is text."""
    if any(line.voice for line in lines):
        return set()
    texts = (line.text[mark.end() :] if (mark := _TURN_MARK.match(line.text)) else line.text for line in lines)
    counts = Counter(match[1] for text in texts if (match := _SPEAKER_LABEL.match(text)))
    names = {name for name in counts if not any(w[0].islower() and w not in _NAME_PARTICLES for w in name.split())}
    user_names = names | {name for name in counts if counts[name] > 1 or " " not in name}  # These may be in lower case.
    if 2 * sum(counts[name] for name in user_names) > len({line.time for line in lines}):  # Most cues have a label.
        return user_names
    starts_with_label = bool(lines) and any(lines[0].text.lstrip("[>- ").startswith(name) for name in names)
    if len(names) > 1 and (starts_with_label or any(counts[name] > 1 for name in names)):
        return names
    return {name for name in names if name.isupper()}
