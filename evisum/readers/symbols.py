"""Maps the characters of symbol fonts to Unicode."""

_PRIVATE_USE_OFFSET = 0xF000  # Windows stores a symbol font's code either as it is or with this offset.
_UNKNOWN = "\ufffd"

_SYMBOL = dict(
    enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼", 0x20)
) | dict(
    enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xA0)
)
# The pictographs that stand for words: Word's automatic replacements, arrows, bullets and check boxes.
_WINGDINGS = {
    0x20: " ",
    0x28: "☎",
    0x2A: "✉",
    0x4A: "☺",
    0x4B: "😐",
    0x4C: "☹",
    0x78: "☒",
    0xE7: "←",
    0xE8: "→",
    0xEF: "⇦",
    0xF0: "⇨",
    0xF3: "⇔",
    **dict(enumerate("←→↑↓", 0xDF)),
    **dict(enumerate("✗✓☒☑", 0xFB)),
    **dict.fromkeys((0x6C, 0x6E, 0x75, 0x76, 0x9F, 0xA7, 0xD8), "•"),
    **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA8), "☐"),
}
_WINGDINGS_2 = {0x20: " ", 0xA3: "☐", **dict(enumerate("✗✓☒☑☒☒", 0x4F))}
_FONTS = {"symbol": _SYMBOL, "symbolmt": _SYMBOL, "wingdings": _WINGDINGS, "wingdings 2": _WINGDINGS_2}
_FONTS |= {"wingdings 3": {}, "webdings": {}}


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def decode_symbols(text: str, font: str) -> str:
    """Returns what `text` displays in `font`. A pictograph with no mapping becomes U+FFFD."""
    table = _FONTS.get(font.lower())
    if table is None:
        return text
    return "".join(_decode_symbol(character, table) for character in text)


def _decode_symbol(character: str, table: dict[int, str]) -> str:
    code = ord(character)
    if code >> 8 == _PRIVATE_USE_OFFSET >> 8:
        code -= _PRIVATE_USE_OFFSET
    return character if code > 0xFF or character.isspace() else table.get(code, _UNKNOWN)
