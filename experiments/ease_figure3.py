"""EASE's Figure 3: ROUGE against the budget.

python -m experiments.ease_figure3 FOLDER/validation.jsonl figure3.png --model WORKDIR [--model WORKDIR]

Each model is swept over the budgets. With --as-trained, each is one point at its own π, as in the paper.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from ml_collections import ConfigDict

from evisum.options import Options
from evisum_core.errors import InputError, run_command
from experiments.ease_trials import Outcome, Setup, read_setup, trial_parser
from experiments.figures import require_new_image
from experiments.tables import ROUGE_COLUMNS, print_table

Curves = Mapping[str, Mapping[float, Outcome]]  # by name, then by budget


def plot(curves: Curves) -> Figure:
    figure = Figure(figsize=(12, 3.8), dpi=150, layout="constrained")
    for panel, (kind, title) in zip(figure.subplots(1, 3), ROUGE_COLUMNS.items(), strict=True):
        for points in curves.values():
            budgets = sorted(points)
            panel.plot(budgets, [points[budget].rouge[kind] for budget in budgets], marker="o")
        panel.set(title=title, xlabel="budget π")
        panel.grid(alpha=0.3)
    for label in panel.legend(panel.lines, list(curves)).texts:
        label.set_parse_math(False)
    return figure


def _kind(config: ConfigDict) -> str:
    return "span" if config.model.lasso else str(config.model.level)


def _points(setup: Setup, budgets: Sequence[float] | None) -> dict[Path, list[tuple[str, float]]]:
    """Each model's curves and budgets. Without `budgets`, the models of one level share a curve."""
    if budgets:
        return {workdir: [(str(workdir), budget) for budget in budgets] for workdir in setup.manifests}
    points = {workdir: (_kind(run.config), run.config.model.prior) for workdir, run in setup.manifests.items()}
    if twice := [point for point in points.values() if list(points.values()).count(point) > 1]:
        raise InputError(f"several {twice[0][0]} models were trained at π = {twice[0][1]}, and a curve takes one")
    return {workdir: [point] for workdir, point in points.items()}


def draw(setup: Setup, budgets: Sequence[float] | None, output: Path) -> None:
    """Prints each point as it is found."""
    curves: defaultdict[str, dict[float, Outcome]] = defaultdict(dict)

    def rows() -> Iterator[dict[str, str]]:
        for workdir, points in _points(setup, budgets).items():
            trials = setup.trials(workdir)
            for curve, budget in points:
                curves[curve][budget] = outcome = trials("top", budget)
                yield {"Model": str(workdir), "Budget": f"{budget:g}"} | outcome.cells()

    print_table(rows())
    plot(curves).savefig(output)


def main(argv: Sequence[str] | None = None) -> int:
    parser = trial_parser(__doc__)
    parser.add_argument("output", type=Path, help="a new .png, .svg or .pdf")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--budgets", type=float, nargs="+", default=[0.1, 0.2, 0.3, 0.5, 0.7], metavar="FRACTION")
    form.add_argument("--as-trained", action="store_true", help="one model for each budget")
    arguments, rest = parser.parse_known_args(argv)

    def command() -> int:
        require_new_image(arguments.output)
        for budget in arguments.budgets:
            Options(budget=budget)
        draw(read_setup(parser, arguments, rest), None if arguments.as_trained else arguments.budgets, arguments.output)
        return 0

    return run_command(command)


if __name__ == "__main__":
    sys.exit(main())
