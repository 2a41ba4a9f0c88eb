"""What to evaluate, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evisum.evaluation.dataset import Dataset
from evisum.options import Options

EXTRACTIVE_BASELINES = ("lead", "random", "oracle")
BART_BASELINES = ("bart-full", "bart-lead", "bart-oracle")
JOURNAL = "journal.sqlite"


@dataclass(frozen=True)
class Settings:
    data: Dataset
    output: Path
    journal: Path
    rows: int | None
    models: Sequence[str]  # workdirs, or "default"
    step: int | None  # of the trained models
    decode_overrides: Mapping[str, str]
    first_window: bool
    predictions: Sequence[Path]
    baselines: Sequence[str] | None
    options: Options
    precision: str
    extract_size: int
    probe_rows: int
    group_by: str
    mix: Mapping[str, float] | None
    limited_recall: bool
    seed: int
