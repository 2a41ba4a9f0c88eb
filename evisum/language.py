"""Tells when a text is plainly not English."""

import regex

_SAMPLES, _SAMPLE_CHARACTERS = 5, 1000
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LETTER, _LATIN = regex.compile(r"\p{L}"), regex.compile(r"\p{Latin}")
_ADDRESS = regex.compile(r"[/@_=\\]|\w\.\w")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The commonest words, less those that English shares with its neighbours.
_ENGLISH = _words(
    "the and of that with this from have has had are were be been it its he she they his their you your not but by "
    "or which who would can there what when said about if our"
)
_FOREIGN = _words(
    "les des une est et dans pour qui que pas sur avec sont ce cette il elle nous vous au aux ne se "  # French
    "los las una por para con es su sus como pero lo en un al "  # Spanish
    "os uma um em com na ao mais foi seu sua "  # Portuguese
    "che non gli nel nella sono anche questo alla dei si ha "  # Italian
    "und ist nicht ein eine einen dem mit sich auf auch im zu sie wird werden sind nach bei oder "  # German
    "het een niet dat zijn voor op aan ook naar wordt te om "  # Dutch
    "och att det som av og til ikke inte har med er jag jeg ett kan "  # Scandinavian
    "nie jest jak przez oraz od po za je ve ze jako pro nebo ali "  # Slavic
    "ja ei oli kun mutta ovat joka az egy hogy nem bir bu ile olarak "  # Finnish, Hungarian, Turkish
    "yang dan untuk dengan ini itu dari tidak ke ang ng mga sa kwa ya wa"  # Indonesian, Tagalog, Swahili
)
_IN_NAMES = _words("de del della der den di da das dos du la le el van von y e")


def is_plainly_not_english(text: str) -> bool:
    """False when in doubt, as on a few words, a table or a list of names."""
    step = max(len(text) // _SAMPLES, _SAMPLE_CHARACTERS)
    tokens = (token for at in range(0, len(text), step) for token in text[at : at + _SAMPLE_CHARACTERS].split())
    sample = " ".join(token for token in tokens if not (token.isascii() and _ADDRESS.search(token)))
    words = _WORD.findall(sample)
    english = sum(word.lower() in _ENGLISH for word in words)
    latin = len(_LATIN.findall(sample))
    if len(_LETTER.findall(sample)) - latin > max(latin, 7):
        return english < 0.1 * len(words)
    common = [word for word in words if word.islower()]  # Names say nothing of the language around them.
    foreign = [word for word in common if word in _FOREIGN or (not word.isascii() and _LATIN.match(word))]
    weight = len(foreign) + sum(word in _IN_NAMES for word in common)
    return len(set(foreign)) >= 4 and weight > max(0.15 * len(common), 4 * english)
