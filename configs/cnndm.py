"""CNN/DailyMail, for both trainers. Their presets are the papers' settings for this data set.

python -m esca_jax.train --config=configs/cnndm.py
python -m ease_jax.train --config=configs/cnndm.py:tiny --config.data.path=FOLDER
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    data = {
        "tfds_name": "cnn_dailymail:3.4.0",
        "document_key": "article",
        "summary_key": "highlights",
        "download_host": "https://drive.google.com",
    }
    return ConfigDict({"data": data})
