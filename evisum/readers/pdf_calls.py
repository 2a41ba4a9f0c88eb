"""The PDFium functions that are called for every word or page object, at half the cost of pypdfium2's bindings."""

import ctypes
from typing import Any

import pypdfium2.raw as raw


def _bind_unchecked(function: Any, result_type: Any = None) -> Any:
    """Returns `function` without argument conversion or release of the GIL.

    Callers must pass handles as PDFium returns them, output parameters through `ctypes.byref`, and `int`s for C ints.
    """
    unchecked: Any = ctypes.cast(function, ctypes.PYFUNCTYPE(result_type or function.restype))
    unchecked.argtypes = None
    return unchecked


get_char_box = _bind_unchecked(raw.FPDFText_GetCharBox)
get_char_origin = _bind_unchecked(raw.FPDFText_GetCharOrigin)
get_fill_color = _bind_unchecked(raw.FPDFText_GetFillColor)
get_font_info = _bind_unchecked(raw.FPDFText_GetFontInfo)
get_font_size = _bind_unchecked(raw.FPDFText_GetFontSize)
get_loose_char_box = _bind_unchecked(raw.FPDFText_GetLooseCharBox)
get_matrix = _bind_unchecked(raw.FPDFText_GetMatrix)
get_stroke_color = _bind_unchecked(raw.FPDFText_GetStrokeColor)
get_unicode = _bind_unchecked(raw.FPDFText_GetUnicode)

# These return or take a page object's address as an `int`, which is cheaper than a ctypes pointer.
get_page_object = _bind_unchecked(raw.FPDFPage_GetObject, ctypes.c_void_p)
get_text_object = _bind_unchecked(raw.FPDFText_GetTextObject, ctypes.c_void_p)
get_render_mode: Any = ctypes.cast(raw.FPDFTextObj_GetTextRenderMode, ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p))
