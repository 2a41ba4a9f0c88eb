"""NYT50, for both trainers. The corpus (LDC2008T19) is licensed, so you bring the archive, packed or not.

python -m esca_jax.train --config=configs/nyt50.py --config.data.path=nyt_corpus/data
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    window = {"data": {"max_source_tokens": 800}}
    # The paper gives NYT fewer steps and no other schedule, so BERT's rate is still rising when they end.
    trainers = {"esca": {**window, "train": {"steps": 15_000}}, "esca:transformer": window}
    return ConfigDict({"data": {"reader": "nyt50"}, "trainers": trainers})
