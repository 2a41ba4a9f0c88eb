"""Prepares wikitext103 from a stand-in for its archive: python -m tests.prepare_wikitext URL DATA_DIR"""

import sys

import tensorflow_datasets as tfds

from evisum_core.data import tasks
from evisum_core.data.corpus import Corpus

tfds.core.utils.gcs_utils._is_gcs_disabled = True
tasks.Wikitext103.url = sys.argv[1]
assert tasks.download(Corpus(tfds_name="wikitext103", tfds_dir=sys.argv[2])) == "wikitext103:1.0.0"
