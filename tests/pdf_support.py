"""Builds PDFs from drawing operators. The fonts /F and /B are Courier, whose glyphs are 0.6 font sizes wide."""

import re
from functools import partial

_UNICODE_MAP = (
    "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <FF> endcodespacerange "
    "1 beginbfrange {} endbfrange endcmap end end"
)
_FONTS = {
    "F": "/BaseFont /Courier /Encoding /WinAnsiEncoding",
    "B": "/BaseFont /Courier-Bold /Encoding /WinAnsiEncoding",
    "H": "/BaseFont /Helvetica /Encoding /WinAnsiEncoding",
    "S": "/BaseFont /Symbol",
    "P": "/BaseFont /Symbol /ToUnicode 3 0 R",  # Maps to private-use characters, as Word's PDFs do.
    "O": "/BaseFont /Courier /Encoding /WinAnsiEncoding /ToUnicode 4 0 R",  # Maps ² and ³ to digits, as OpenType does.
}


def build_pdf(*pages, rotation=0, trailer=""):
    fonts = " ".join(f"/{name} << /Type /Font /Subtype /Type1 {fields} >>" for name, fields in _FONTS.items())
    resources = f"<< /Font << {fonts} >> /ExtGState << /Transparent << /ca 0 >> /Opaque << /ca 1 >> >> >>"
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    objects += [_format_stream(_UNICODE_MAP.format(codes)) for codes in ("<20> <FF> <F020>", "<B2> <B3> <0032>")]
    for page in pages:
        fields = f"/MediaBox [0 0 612 792] /Rotate {rotation} /Resources {resources} /Contents {len(objects) + 2} 0 R"
        objects += [f"<< /Type /Page /Parent 2 0 R {fields} >>", _format_stream(page)]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode("cp1252")


def draw_text(text, x, y, size=10, font="F"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def draw_lines(lines, x=72, y=700, size=10, font="F"):
    return "".join(draw_text(line, x, y - 1.2 * size * index, size, font) for index, line in enumerate(lines))


draw_helvetica = partial(draw_lines, font="H")


def draw_runs(runs, y=700):
    """Draws one line from `runs`, each of which is text, or operators that show text."""
    operators = " ".join(run if re.search(r" T[jJ]\b", run) else f"({run}) Tj" for run in runs)
    return f"BT /F 10 Tf 72 {y} Td {operators} ET\n"


def _format_stream(content):
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"
