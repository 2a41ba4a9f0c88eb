"""ESCA's Figure 2: a document's interaction matrix, then under the novelty mask, then under the relevance mask.

python -m experiments.esca_figure2 examples/article.txt figure2.png
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from evisum.options import Options
from evisum.readers import read_documents
from evisum.summarizer import Summarizer
from evisum_core.errors import InputError, run_command
from evisum_core.scores import Matrix, Thresholds
from experiments.figures import require_new_image


def heat_maps(matrix: Matrix, thresholds: Thresholds) -> Figure:
    """The three share one scale of colors. A masked cell is gray."""
    panels = {
        "(a) Interaction matrix": np.ones_like(matrix.novelty_mask),
        f"(b) Novelty ≥ {thresholds.novelty:g}": matrix.novelty_mask,
        f"(c) Relevance ≥ {thresholds.relevance:g}": matrix.relevance_mask,
    }
    figure = Figure(figsize=(13, 4.3), dpi=150, layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    ticks = np.arange(0, len(matrix.sentences), -(-len(matrix.sentences) // 12))
    colors = colormaps["viridis"].with_extremes(bad="0.92")
    for panel, (title, kept) in zip(axes, panels.items(), strict=True):
        cells = np.ma.masked_array(matrix.q, ~kept)
        image = panel.imshow(cells, colors, vmin=0, vmax=matrix.q.max())
        panel.set(title=title, xlabel="sentence j")
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_ticks(ticks, matrix.sentences[ticks])
    axes[0].set_ylabel("sentence i")
    figure.colorbar(image, ax=axes, label="q: the influence of j on i", shrink=0.9)
    return figure


def _run(arguments: argparse.Namespace) -> int:
    options = Options(extractive=True, novelty=arguments.novelty, relevance=arguments.relevance)
    require_new_image(arguments.output)
    document = next(read_documents(arguments.file))
    if isinstance(document, InputError):
        raise document
    matrices = Summarizer.load(arguments.model).summarize([document], options)[0].matrices
    if not 0 <= arguments.matrix < len(matrices):
        raise InputError(f"there is no matrix {arguments.matrix}: this model gives the document {len(matrices)}")
    heat_maps(matrices[arguments.matrix], options.thresholds).savefig(arguments.output)
    if len(matrices) > 1:
        print(f"{document.id} has {len(matrices)} matrices; --matrix chooses another", file=sys.stderr)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("file", help="a text, or JSON Lines, of which the first row is drawn")
    add("output", type=Path, help="a new .png, .svg or .pdf")
    add("--model", type=Path, metavar="WORKDIR", help="a trained model, in place of the default")
    add("--novelty", type=float, default=0.5, metavar="T")
    add("--relevance", type=float, default=0.5, metavar="T")
    add("--matrix", type=int, default=0, metavar="K", help="a long document has several, counted from 0")
    return run_command(partial(_run, parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
