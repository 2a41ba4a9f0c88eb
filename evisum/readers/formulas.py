"""Renders MathML and Office Math (OMML) as linear text, such as "(a+b)/2" or "x²"."""

import re
from collections.abc import Callable, Iterable

from lxml import etree

from evisum.readers.inline import group_operand, render_exponent, render_index
from evisum_core.text import collapse_spaces

_INVISIBLE_OPERATORS = str.maketrans({"\u2061": " ", "\u2062": "", "\u2063": ",", "\u2064": " ", "\u200b": ""})
_ACCENTS = {"^": "\u0302", "ˆ": "\u0302", "~": "\u0303", "˜": "\u0303", "˙": "\u0307", "→": "\u20d7"}
_ACCENTS |= dict.fromkeys("¯‾_―", "\u0304")


def get_local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def render_mathml(element: etree._Element) -> str:
    return _normalize_formula(_render_mathml(element))


def render_omml(element: etree._Element, render_run: Callable[[etree._Element], str]) -> str:
    """Renders `element`, whose tags have no namespace. `render_run` returns the visible text of an `r` element."""

    def render_children(parent: etree._Element | None) -> str:
        return "" if parent is None else _join_terms(map(render, parent))

    def render(node: etree._Element) -> str:
        def render_argument(name: str) -> str:
            return render_children(node.find(name))

        def get_property(name: str, default: str) -> str:
            child = node.find(f"{node.tag}Pr/{name}")
            return default if child is None else next(iter(child.attrib.values()), "")

        match node.tag:
            case "r":
                return render_run(node)
            case "f":
                return _render_fraction(
                    render_argument("num"), render_argument("den"), get_property("type", "bar") != "noBar"
                )
            case "sSup" | "sSub" | "sSubSup":
                return _attach_scripts(*map(render_argument, ("e", "sub", "sup")))
            case "sPre":
                return _attach_scripts("", render_argument("sub"), render_argument("sup")) + render_argument("e")
            case "limLow":
                return _attach_scripts(render_argument("e"), render_argument("lim"), "")
            case "limUpp":
                return _attach_scripts(render_argument("e"), "", render_argument("lim"))
            case "rad":
                return _render_root(render_argument("e"), render_argument("deg"))
            case "nary":
                operator = _attach_scripts(get_property("chr", "∫"), render_argument("sub"), render_argument("sup"))
                return f"{operator} {render_argument('e')}"
            case "d":
                content = get_property("sepChr", "|").join(map(render_children, node.iterfind("e")))
                return get_property("begChr", "(") + content + get_property("endChr", ")")
            case "func":
                return f"{render_argument('fName').strip()} {render_argument('e')}"
            case "acc" | "bar":
                accent = get_property("chr", "^" if node.tag == "acc" else "¯")
                return render_argument("e") + _ACCENTS.get(accent, accent)
            case "m":
                return f"[{'; '.join(map(render, node.iterfind('mr')))}]"
            case "mr" | "eqArr":
                return (", " if node.tag == "mr" else "; ").join(map(render_children, node.iterfind("e")))
            case "oMathPara":
                return "; ".join(map(render, node.iterfind("oMath")))
            case "del" | "moveFrom":
                return ""
            case "phant" if get_property("show", "1") in ("0", "off", "false"):
                return ""
        return render_children(node)

    return _normalize_formula(render(element))


def _render_mathml(element: etree._Element) -> str:
    name = get_local_name(element)
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    arguments = [_render_mathml(child) for child in element]
    match name, arguments:
        case "semantics" | "maction", [presentation, *_]:
            return presentation
        case "mfrac", [numerator, denominator]:
            has_bar = not re.fullmatch(r"0(?:\.0*)?[a-z]*", element.get("linethickness", ""))
            return _render_fraction(numerator, denominator, has_bar)
        case "mover", [base, accent] if accent.strip() in _ACCENTS:
            return base.strip() + _ACCENTS[accent.strip()]
        case "msup" | "mover", [base, superscript]:
            return _attach_scripts(base, "", superscript)
        case "msub" | "munder", [base, subscript]:
            return _attach_scripts(base, subscript, "")
        case "msubsup" | "munderover", [base, subscript, superscript]:
            return _attach_scripts(base, subscript, superscript)
        case "mmultiscripts", [base, *scripts]:
            names = [get_local_name(child) for child in element[1:]]
            split = names.index("mprescripts") if "mprescripts" in names else len(names)
            prefix, suffix = scripts[split + 1 :], scripts[:split]
            rendered_prefix = _attach_scripts("", " ".join(prefix[::2]), " ".join(prefix[1::2]))
            return rendered_prefix + _attach_scripts(base, " ".join(suffix[::2]), " ".join(suffix[1::2]))
        case "mroot", [radicand, degree]:
            return _render_root(radicand, degree)
        case "msqrt", _:
            return _render_root(_join_terms(arguments), "")
        case "mfenced", _:
            separator = element.get("separators", ",")[:1]
            return element.get("open", "(") + separator.join(arguments) + element.get("close", ")")
        case "mtable" | "mtr", _:
            return ("; " if name == "mtable" else " ").join(arguments)
        case "mspace", _:
            return " " + _join_terms(arguments)
        case "menclose", _ if "strike" in element.get("notation", ""):
            return ""
    text = element.text or ""
    if name == "mtext":
        return text + "".join(arguments)
    tails = ((child.tail or "").strip() for child in element)
    return _join_terms([text.strip(), *map(str.__add__, arguments, tails)])


def _join_terms(terms: Iterable[str]) -> str:
    """Concatenates `terms`, with a space wherever a fraction, a root or a script would absorb its neighbor."""
    parts: list[str] = []
    for term in filter(None, terms):
        if parts and (
            (parts[-1][-1].isalnum() and term[0].isalnum() and "/" in term)
            or (term[0].isalnum() and re.search(r"[/^_√][\w.]+\Z", parts[-1][-40:]))
        ):
            parts.append(" ")
        parts.append(term)
    return "".join(parts)


def _render_fraction(numerator: str, denominator: str, has_bar: bool) -> str:
    numerator, denominator = numerator.strip(), denominator.strip()
    if not has_bar:
        return f"{numerator}, {denominator}"
    is_product = re.fullmatch(r"[\d.]+[^\W\d⁰¹²³⁴-⁹]\w*", denominator)  # 1/2a would be ambiguous.
    return f"{group_operand(numerator)}/{f'({denominator})' if is_product else group_operand(denominator)}"


def _render_root(radicand: str, degree: str) -> str:
    prefix = "" if degree.strip() in ("", "2") else f" {render_exponent(degree.strip())}"
    radicand = radicand.strip()
    return f"{prefix}√{radicand if re.fullmatch(r'[0-9.]+|.', radicand) else f'({radicand})'}"


def _attach_scripts(base: str, subscript: str, superscript: str) -> str:
    base, subscript, superscript = base.strip(), subscript.strip(), superscript.strip()
    if re.search(r"[-+−/]", base[1:]) and base[-1] not in ")]}|":
        base = f"({base})"
    if superscript not in ("", "′", "″", "*", "∗", "°"):
        superscript = "°" if superscript == "∘" else render_exponent(superscript)
    return base + render_index(subscript) + superscript


def _normalize_formula(text: str) -> str:
    return collapse_spaces(text.translate(_INVISIBLE_OPERATORS))
