"""Makes a trained selector the package's default: python -m experiments.ship_selector WORKDIR"""

import argparse
import sys
from pathlib import Path

import jax
import safetensors.numpy

from evisum import selector
from evisum.loading import model_manifest
from evisum.selector_model import DEFAULT_SELECTOR, SELECTOR_WEIGHTS
from evisum_core.errors import InputError, run_command
from evisum_core.training.checkpoints import final_weights
from evisum_core.training.workdir import MANIFEST


def ship(workdir: Path, destination: Path) -> int:
    manifest = model_manifest(workdir)
    if manifest.model != selector.PRESETS.name:
        raise InputError(f"{workdir} holds an {manifest.model} model, not a selector")
    weights = final_weights(workdir, selector.Scorer(manifest).blueprint.shapes)
    config = manifest.config
    config.data.path = config.data.tfds_dir = config.train.warm_start = ""  # Local paths are of no use to anyone else.
    destination.mkdir(exist_ok=True)
    (destination / SELECTOR_WEIGHTS).write_bytes(safetensors.numpy.save(jax.device_get(weights)))
    (destination / MANIFEST).write_text(manifest.to_json(), encoding="utf-8")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    sys.exit(run_command(lambda: ship(parser.parse_args().workdir, DEFAULT_SELECTOR)))
