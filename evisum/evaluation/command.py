"""`evisum evaluate`."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

from evisum.arguments import add_controls, at_least, options_of
from evisum.evaluation.corpus import parse_mix
from evisum.evaluation.dataset import Dataset, add_data_arguments, locate_dataset
from evisum.evaluation.report import Results, as_markdown, as_text
from evisum.evaluation.settings import BART_BASELINES, EXTRACTIVE_BASELINES, JOURNAL, Settings
from evisum_core import hosts
from evisum_core.data.corpus import Corpus
from evisum_core.errors import InputError
from evisum_core.files import digest

_EVALUATIONS = Path("evaluations")
_FORMATS: dict[str, Callable[[Results], str]] = {"text": as_text, "json": json.dumps, "markdown": as_markdown}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "--config.decode.KEY=VALUE changes the search, and --config.data.KEY=VALUE how DATA is read."
    add_data_arguments(parser, is_required=False)
    add(
        "--model", action="append", default=[], metavar="WORKDIR", help='a trained model, or "default"; may be repeated'
    )
    add("--step", type=at_least(1), metavar="N", help="the checkpoint of each trained model; default: its final one")
    add("--first-window", action="store_true", help="models read only a document's first window, as in the papers")
    add("--predictions", action="append", default=[], type=Path, metavar="FILE", help="summaries; may be repeated")
    add("--baselines", nargs="*", choices=EXTRACTIVE_BASELINES + BART_BASELINES, help="give no name for none")
    add("--rows", type=at_least(1), metavar="N", help="use the first N rows")
    add("--mix", metavar="NAME=SHARE,...", help="weight groups of rows, as in dailymail=10397,cnn=1093")
    add("--group-by", default="publisher", metavar="FIELD", help="the field that names a row's group (publisher)")
    add("--limited-recall", action="store_true", help="recall at the reference's length in place of F1, as for NYT50")
    add("--extract-size", type=at_least(1), metavar="K", help="sentences in extracts and in their baselines (3)")
    add("--probe-rows", type=at_least(0), default=100, metavar="N", help="rows for the evidence's sufficiency (100)")
    add("--seed", type=at_least(0), default=0, help="of the intervals, the tests and the random baseline")
    add("--format", choices=_FORMATS, default="text", help="of standard output; JSON and Markdown are also saved")
    add("--output", type=Path, metavar="FOLDER", help="for predictions and results; default: one in ./evaluations")
    add_controls(parser)
    parser.set_defaults(run=_evaluate, overrides={})


@hosts.joined()
def _evaluate(arguments: argparse.Namespace) -> int:
    if not find_spec("rouge_score"):
        raise InputError("evaluating needs rouge-score: in the checkout, pip install '.[evaluate]'")
    options, models = options_of(arguments), arguments.model or ["default"] * (not arguments.predictions)
    data_overrides = {key: value for key, value in arguments.overrides.items() if key.startswith("data.")}
    decode_overrides = {key: value for key, value in arguments.overrides.items() if key not in data_overrides}
    if not models and (decode_overrides or arguments.first_window):
        raise InputError("--config.decode.KEY and --first-window act on a --model, and only --predictions were given")
    if arguments.step and not set(models) - {"default"}:
        raise InputError(f"--step={arguments.step} needs a trained --model, since the default has no checkpoints")
    data = hosts.on_lead(lambda: _locate_data(arguments, data_overrides))
    output = arguments.output or _usual_output(data, arguments)
    from evisum.evaluation.run import evaluate  # Imports JAX, which takes a second.
    from evisum_core.runtime import chosen_precision

    settings = Settings(
        data=data,
        output=output,
        journal=(arguments.output or _EVALUATIONS) / JOURNAL,
        rows=arguments.rows,
        models=models,
        step=arguments.step,
        decode_overrides=decode_overrides,
        first_window=arguments.first_window,
        predictions=arguments.predictions,
        baselines=arguments.baselines,
        options=options,
        precision=chosen_precision(arguments.precision, trained=bool(set(arguments.model) - {"default"})),
        extract_size=arguments.extract_size or (options.extractive and options.sentences) or 3,
        probe_rows=arguments.probe_rows,
        group_by=arguments.group_by,
        mix=None if arguments.mix is None else parse_mix(arguments.mix),
        limited_recall=arguments.limited_recall,
        seed=arguments.seed,
    )

    if results := evaluate(settings):
        print(_FORMATS[arguments.format](results))
        print(f"The predictions and the results are in {output}", file=sys.stderr)
    return 0


def _locate_data(arguments: argparse.Namespace, overrides: Mapping[str, str]) -> Dataset:
    from evisum.loading import model_manifest, workdir_of

    manifests = [model_manifest(workdir_of(name)) for name in arguments.model if name != "default"]
    trained_on = [Corpus.from_config(manifest.config.data) for manifest in manifests]
    return locate_dataset(arguments.data, arguments.split, trained_on, overrides)


def _usual_output(data: Dataset, arguments: argparse.Namespace) -> Path:
    """A folder for each set of arguments, so that a quick trial does not replace a long run."""
    given = {name: str(value) for name, value in vars(arguments).items() if name not in ("format", "run")}
    path = Path(data.name).resolve()
    label = re.sub(r"[^\w.-]+", "-", f"{path.parent.name}-{path.name.partition('.')[0]}")
    return _EVALUATIONS / f"{label}-{digest(given)[:8]}"
