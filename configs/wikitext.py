"""EASE's pre-training: the abstractor reconstructs passages of WikiText-103 from their evidence (Section 5.2).

python -m ease_jax.train --config=configs/wikitext.py --workdir=workdirs/wikitext
python -m ease_jax.train --config=configs/cnndm.py:token --config.train.warm_start=workdirs/wikitext
"""

from typing import Any

from ml_collections import ConfigDict


def _passages_of(tokens: int) -> dict[str, Any]:
    data = {"max_source_tokens": tokens, "max_target_tokens": tokens}
    return {"data": data, "decode": {"min_length": 0, "max_length": tokens + 1}}


def get_config() -> ConfigDict:
    data = {
        "tfds_name": "wikitext103:1.0.0",
        "document_key": "text",
        "download_host": "https://wikitext.smerity.com",
        "reader": "wikitext",
        "reconstruct": True,
    }
    # The paper gives neither the passages' length nor the number of steps. A source may repeat itself.
    main = _passages_of(512)
    main["decode"] |= {"no_repeat_ngram": 0, "length_penalty": 1.0}
    trainers = {
        "ease": {**main, "model": {"level": "token"}},
        "ease:small": _passages_of(128),
        "ease:tiny": _passages_of(64),
    }
    return ConfigDict({"data": data, "trainers": trainers})
