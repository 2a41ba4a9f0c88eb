"""XSum, for both trainers. tensorflow-datasets cannot download it alone: see docs/training.md.

python -m ease_jax.train --config=configs/xsum.py
python -m ease_jax.train --config=configs/xsum.py:small --config.data.path=FOLDER
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    one_sentence = {"data": {"max_target_tokens": 62}, "decode": {"min_length": 11, "max_length": 62}}
    trainers = {
        # fairseq's recipe for XSum, which the paper cites. The paper's own text gives 20,000 steps for both data sets.
        "ease": {
            "data": one_sentence["data"],
            "train": {"steps": 15_000},
            "decode": {**one_sentence["decode"], "beams": 6, "length_penalty": 1.0},
        },
        # ESCA's paper has no XSum. These are PreSumm's settings.
        "esca": {"decode": {"min_length": 20, "max_length": 100, "length_penalty": 0.9}},
        "ease:small": one_sentence,
        "esca:small": one_sentence,
    }
    data = {"tfds_name": "xsum:1.1.0", "download_host": "https://raw.githubusercontent.com"}
    return ConfigDict({"data": data, "trainers": trainers})
