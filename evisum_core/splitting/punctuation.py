"""Finds the sentence boundaries that punctuation marks in a sequence of words."""

import re
from collections.abc import Iterator, Sequence

import regex

from evisum_core.splitting import lexicon
from evisum_core.splitting.markers import BULLETS

_OPENERS = "\"'“‘«([{¿¡*_"
_CLOSERS = "\"'”’»)]}」』*_"
_OTHER_SCRIPT_STOPS = "।॥。！？؟۔։።"
_STOPS = ".!?…" + _OTHER_SCRIPT_STOPS
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹†‡"
_FINAL_CHARACTERS = frozenset(_STOPS + _CLOSERS + _SUPERSCRIPTS + "0123456789")
_BRACKETED_MARK = r"\[(?:\d[\d,;–-]{0,40}|[a-z]{1,2}|[ivxlc]{3,8}|\d{1,3}[a-z])\]"
# Matched backward from the end of a word, which takes linear time. Digits are a footnote mark only after a word.
_WORD_ENDING = regex.compile(
    rf"(?r)(?P<stop>[{_STOPS}]+)(?P<closers>[{regex.escape(_CLOSERS)}]{{0,4}})"
    rf"(?P<mark>(?:{_BRACKETED_MARK}|[{_SUPERSCRIPTS}][,˒⁻–]?)*"
    r"|(?<=(?:\p{L}{2}|[%)])[.!?][\"”’']?)\d{1,3}(?:[,–-]\d{1,3}){0,9})"
)
# Words that belong to the sentence whose final punctuation they follow.
_TRAILER = regex.compile(
    r"[.!?…]+[\"”’')\]]*|[”’»)\]]+[.!?]*|''|[:;=]-?[()DPp]+|<3|(?:\[\d[\d,–-]{0,2}\])+"
    r"|[\p{Extended_Pictographic}\p{Emoji_Modifier}\u200d\ufe0f]+"
)
_EDITORIAL_MARK = re.compile(r"(?<=[.!?\"”’)\]])\[[a-z]+$")
_ENUMERATOR = re.compile(r"(\D?)(\d{1,3}(?:\.\d{1,3}){0,4}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})(\.\)?|\))")
_DOTTED_ABBREVIATION = regex.compile(r"\p{L}{1,2}(?:\.-?\p{L})+|(?:\p{Lu}\p{Ll}{0,3}\.)+\p{Lu}\p{Ll}?")
_CONSONANT_ABBREVIATION = re.compile(r"[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,4}")
_TIME_OF_DAY = re.compile(r"[\d:.]*[ap]\.m")
_COMPOUND_PREFIX = re.compile(r".*[-–—/(]")
_LETTERS = regex.compile(r"\p{L}+(?:['’]t)?")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_DIGIT = re.compile(r"\d")
_LOWER_CASE_ABBREVIATIONS = lexicon.PREFIX_ABBREVIATIONS | lexicon.TITLES | lexicon.ABBREVIATIONS
_MAX_STEM_LENGTH = 40  # No abbreviation is longer.
_LOOKAHEAD_WORDS = 4


def find_punctuated_ends(words: Sequence[str]) -> Iterator[int]:
    """Yields the exclusive end index of each sentence in `words`, in ascending order and ending with `len(words)`."""
    start = end = 0
    in_quotation = False
    next_enumerator = _get_next_enumerator(words, start)
    for index, word in enumerate(words):
        if word.isalpha():
            continue
        if '"' in word:
            in_quotation ^= word.count('"') % 2 == 1
        if index < end or (word[-1] in ",:" and word[0] not in BULLETS):
            continue
        if index > start and (word[0] in BULLETS or (word == next_enumerator and _continues_list(words, index, start))):
            yield (start := index)
            next_enumerator = _get_next_enumerator(words, start)
        if word[-1].isalpha():
            if "[" not in word or not (mark_length := _count_editorial_words(words, index)):
                continue
            word, end = word[: word.rindex("[")], index + 1 + mark_length
        else:
            end = index + 1
        if word[-1] == "." and start + 1 < index == end - 1 and _is_plain_end(words, index):
            yield (start := end)
            next_enumerator = _get_next_enumerator(words, start)
            continue
        if word[-1] not in _FINAL_CHARACTERS or not (ending := _WORD_ENDING.match(word)):
            continue
        end = _skip_trailers(words, end, in_quotation)
        if end < len(words) and _ends_sentence(words, start, index, end, ending):
            yield (start := end)
            next_enumerator = _get_next_enumerator(words, start)
    if words:
        yield len(words)


def is_sentence_starter(word: str) -> bool:
    """Returns whether `word` is a capitalized function word, such as "The" or "It's", and not a name or an initial."""
    word = word.lstrip(_OPENERS)
    if not word[:1].isupper() or not (letters := _LETTERS.match(word)):
        return False
    if word[letters.end() : letters.end() + 1] in ("-", "&") or word[1:2] == "." or word.startswith(("IT", "WHO")):
        return False
    return letters[0].lower() in lexicon.SENTENCE_STARTERS or letters[0].endswith(("n't", "n’t"))


def has_final_punctuation(word: str) -> bool:
    """Returns whether `word` ends with a stop, which closing brackets, quotation or footnote marks may follow."""
    return word[-1] in _STOPS or (word[-1] in _FINAL_CHARACTERS and _WORD_ENDING.match(word) is not None)


def _is_plain_end(words: Sequence[str], index: int) -> bool:
    """Returns whether the word at `index`, with its full stop, is an ordinary one before a capital: the fast path."""
    stem = words[index][:-1]
    is_ordinary = len(stem) > 1 and stem.isalpha() and stem.islower() and stem not in _LOWER_CASE_ABBREVIATIONS
    return is_ordinary and index + 1 < len(words) and words[index + 1][0].isupper()


def _count_editorial_words(words: Sequence[str], index: int) -> int:
    """Returns how many words after `index` complete a mark such as "[citation needed]", or 0 if none starts there."""
    if _EDITORIAL_MARK.search(words[index][-_MAX_STEM_LENGTH:]):
        for count, word in enumerate(words[index + 1 : index + _LOOKAHEAD_WORDS], 1):
            if word.endswith("]"):
                return count
    return 0


def _skip_trailers(words: Sequence[str], end: int, in_quotation: bool) -> int:
    """Returns the first index from `end` whose word is not a detached stop, closing mark, footnote mark or emoticon."""
    while end < len(words):
        if words[end] == '"' and in_quotation:
            in_quotation = False
        elif words[end][0].isalnum() or not _TRAILER.fullmatch(words[end]):
            break
        end += 1
    return end


def _get_next_enumerator(words: Sequence[str], start: int) -> str | None:
    """Returns "2)" for a sentence that starts with "1)", and so on, or None if the one at `start` is not numbered."""
    if start >= len(words) or words[start][-1] not in ".)" or not (match := _ENUMERATOR.fullmatch(words[start])):
        return None
    prefix, value, suffix = match.groups()
    if value.isdecimal():
        return f"{prefix}{int(value) + 1}{suffix}"
    return f"{prefix}{chr(ord(value) + 1)}{suffix}" if len(value) == 1 and value.islower() else None


def _continues_list(words: Sequence[str], index: int, start: int) -> bool:
    """Returns whether the number at `index` starts the next item, and is not a reference in the one at `start`."""
    if not start + 1 < index < len(words) - 1:
        return False
    previous = words[index - 1].lower()
    is_reference = previous in lexicon.LABEL_NOUNS or previous in lexicon.CONTINUATION_WORDS or previous == "step"
    return words[index + 1][0].isupper() and not is_reference and previous.rstrip(".") not in lexicon.NUMBER_PREFIXES


def _find_initial_character(words: Sequence[str], index: int) -> str:
    """Returns the first letter or digit in the few words from `index`, or an empty string."""
    for word in words[index : index + _LOOKAHEAD_WORDS]:
        if match := _ALPHANUMERIC.search(word, 0, _MAX_STEM_LENGTH):
            return match[0]
    return ""


def _ends_sentence(words: Sequence[str], start: int, index: int, end: int, ending: regex.Match[str]) -> bool:
    """Returns whether `words[start:end]` is a sentence, given the `ending` of the word at `index`."""
    stop, following = ending["stop"], words[end]
    stem = words[index][: ending.start()][-_MAX_STEM_LENGTH:].lstrip(_OPENERS)
    trailers = "".join(words[index + 1 : end])
    if stop[-1] in _OTHER_SCRIPT_STOPS:
        return True
    if following[0] in ",;:&%" or (index == start and not stem) or words[index].startswith(("[..", "(..", "[…", "(…")):
        return False
    initial = _find_initial_character(words, end)
    is_enclosed = bool(ending["closers"]) or (trailers != "" and trailers[0] in _CLOSERS)
    if initial.islower() and _ENUMERATOR.fullmatch(following) and following[1:2] != "." and not is_enclosed:
        initial = _find_initial_character(words, end + 1)
    if initial.islower() and (is_enclosed or following[0] in "-–—("):
        return False
    if "!" in stop or "?" in stop:
        return _ends_exclamation(words, start, index, end, stem, stop, is_enclosed)
    dot_count = len(stop.replace("…", "...")) + trailers.count(".")
    if dot_count > 2 or stop == "..":
        return _ends_ellipsis(following, initial, is_exact=dot_count == 3 and not is_enclosed)
    if ending["mark"]:
        is_numbered = ending["mark"][0].isdecimal() and _is_number_prefix(stem.lower())
        return not is_numbered and not initial.islower() and (stem != "al" or is_sentence_starter(following))
    if not stem:  # Tokenized corpora detach the full stop, and CNN/DailyMail also has one for each line break.
        previous = words[index - 1]
        if previous in lexicon.CONNECTIVES or previous.endswith(","):
            return is_sentence_starter(following)
        continues = initial.islower() and following[0].islower()
        return not continues or not _find_initial_character(words, start).isupper()
    if trailers.startswith((".", "!", "?")) or (is_enclosed and ending["closers"] != ")"):
        return True
    return _ends_with_full_stop(words, start, index, end, stem, initial)


def _ends_exclamation(
    words: Sequence[str], start: int, index: int, end: int, stem: str, stop: str, is_enclosed: bool
) -> bool:
    """Decides a `stop` with "!" or "?", which may also be part of a name or of a quotation within the sentence."""
    if is_enclosed:
        is_aside = words[index].startswith("(") and index > start and not is_sentence_starter(words[end])
        reporting = [word.rstrip(".,") in lexicon.REPORTING_VERBS for word in words[end + 1 : end + 3]]
        is_attribution = any(reporting) and (words[end] == "I" or not is_sentence_starter(words[end]))
        return not is_aside and not (is_attribution and words[end][0].isalpha())
    if not words[end][0].islower():
        return True
    if not stem:
        return not _find_initial_character(words, start).isupper()
    is_name = stem.istitle() and len(stop) == 1
    return not is_name or (index == start and words[end] not in lexicon.CONTINUATION_WORDS)


def _ends_ellipsis(following: str, initial: str, is_exact: bool) -> bool:
    """Decides a run of dots. Exactly three (`is_exact`) usually mark a pause or an omission within a sentence."""
    if not initial.isupper():
        return False
    is_pronoun = following == "I" or following.startswith(("I'", "I’"))  # Its capital letter is no evidence.
    return not is_exact or (not is_pronoun and (is_sentence_starter(following) or following[0] in _OPENERS))


def _is_number_prefix(key: str) -> bool:
    return key in lexicon.NUMBER_PREFIXES or key in lexicon.ABBREVIATIONS


def _ends_with_full_stop(words: Sequence[str], start: int, index: int, end: int, stem: str, initial: str) -> bool:
    """Decides a single full stop after `stem`; `initial` is the first letter or digit after it."""
    following, previous = words[end], words[index - 1] if index > start else ""
    follows_bullet = index == start + 1 and not _ALPHANUMERIC.search(previous)
    starts_list = previous.endswith(":") and stem in ("1", "a", "A", "i", "I")
    if (index == start or follows_bullet or starts_list) and _ENUMERATOR.fullmatch(words[index]):
        return False
    if match := _COMPOUND_PREFIX.match(stem):  # As in "then-Sen." and "anti-U.S.", but not "Jay-Z." or "km/h."
        stem = stem[match.end() :] if len(stem) - match.end() > 1 and not stem[match.end() :].islower() else stem
    key = stem.lower()
    if key in lexicon.PREFIX_ABBREVIATIONS and stem != "V":
        return False
    is_identifier = stem.istitle() and (following == "No." or _DIGIT.search(following[:_MAX_STEM_LENGTH]))
    if (initial.isdecimal() or is_identifier) and _is_number_prefix(key):
        return False
    if key == "etc":
        return initial.isupper() and following[0] != "("
    if _is_abbreviation(stem, previous):
        is_fronted = index - start < _LOOKAHEAD_WORDS and words[start].lower() in lexicon.PREPOSITIONS
        if _TIME_OF_DAY.fullmatch(key) and not is_fronted:
            letters = _LETTERS.match(following)
            return (
                initial.isupper()
                and following[0] != "("
                and not (letters and letters[0].lower() in lexicon.TIME_QUALIFIERS)
            )
        if following[0] in "\"“‘'" and initial.isupper() and len(stem) > 1 and key not in lexicon.TITLES:
            return True
        return index > start and following[0] != "(" and is_sentence_starter(following)
    if initial.islower() and following.islower():
        # In a text with capitals, a short capitalized word or a number before a lower-case word is an abbreviation.
        is_short = (stem.istitle() and len(stem) <= 5) or len(stem) == 1 or stem.isdecimal()
        return not (is_short and previous and following in lexicon.CONTINUATION_WORDS)
    return True


def _is_abbreviation(stem: str, previous: str) -> bool:
    """Returns whether `stem`, which follows the word `previous`, is an abbreviation or an initial."""
    key = stem.lower()
    if len(stem) == 1:
        return stem.isalpha() and previous.lower() not in lexicon.LABEL_NOUNS
    if stem.isupper() and len(stem) == 2 and key not in ("dr", "st", "lt", "co", "jr"):
        return False  # An acronym, such as "MS" or "CA".
    return bool(
        key in lexicon.TITLES
        or key in lexicon.ABBREVIATIONS
        or (key in lexicon.CAPITALIZED_ABBREVIATIONS and stem.istitle() and previous.lower() != "the")
        or _TIME_OF_DAY.fullmatch(key)
        or _DOTTED_ABBREVIATION.fullmatch(stem)
        or _CONSONANT_ABBREVIATION.fullmatch(stem)
    )
