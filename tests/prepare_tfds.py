"""Writes a cnn_dailymail in the format of tensorflow-datasets.

python -m tests.prepare_tfds DATA_DIR [SOURCE]

SOURCE is a directory with three splits in JSON Lines. Without it, the rows are synthetic.
"""

import json
import sys
from pathlib import Path

import tensorflow_datasets as tfds

from benchmarks.synthetic import generate_rows
from evisum_core.data.rows import numbered_lines, split_file

tfds.core.utils.gcs_utils._is_gcs_disabled = True
ROW_COUNTS = {"train": 12, "validation": 3, "test": 2}


def read_rows(split):
    if len(sys.argv) > 2:
        return (json.loads(line) for _, line in numbered_lines(split_file(Path(sys.argv[2]), split)))
    return generate_rows(ROW_COUNTS[split], seed=ROW_COUNTS[split])


with tfds.core.registered.skip_registration():

    class CnnDailymail(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("3.4.0")

        def _info(self):
            features = {name: tfds.features.Text() for name in ("article", "highlights", "publisher", "id")}
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {split: self._generate_examples(split) for split in ROW_COUNTS}

        def _generate_examples(self, split):
            for row in read_rows(split):
                fields = {"article": row["document"], "highlights": row["summary"], "id": row["id"]}
                yield row["id"], fields | {"publisher": row.get("publisher", "none")}


CnnDailymail(data_dir=sys.argv[1]).download_and_prepare(
    download_config=tfds.download.DownloadConfig(try_download_gcs=False)
)
