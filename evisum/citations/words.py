"""The words that carry a sentence's content."""

from evisum_core.text import plain_words

_FUNCTION = (
    "a about after also an and are as at be been being but by can could did do does for from had has have he her him "
    "his in into is it its may might of on or out over s said say says she than that the their them then there these "
    "they this those to up was were which who will with would"
)
FUNCTION_WORDS = frozenset(_FUNCTION.split())
_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
DIGITS = {word: str(n) for n, word in enumerate(f"{_SMALL} eighteen nineteen".split(), 1)}
DIGITS |= {word: f"{n}0" for n, word in enumerate(_TENS.split(), 2)}
_STEM = 4  # letters, which matched claims as well as a stemmer did


def stem(word: str) -> str:
    return word if word.isdigit() else DIGITS.get(word, word[:_STEM])


def content_stems(text: str) -> list[str]:
    return [stem(word) for word in plain_words(text) if word not in FUNCTION_WORDS]
