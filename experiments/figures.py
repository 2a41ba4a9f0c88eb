"""Where a figure may be saved."""

from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase

from evisum_core.errors import InputError, require_new


def require_new_image(path: Path) -> None:
    """Called ahead of the work that the figure shows."""
    require_new(path)
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path} must end in an image's suffix, such as .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
