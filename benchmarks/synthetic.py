"""A synthetic corpus that a tiny model learns in seconds."""

import random
from collections.abc import Iterator


def generate_rows(count: int, seed: int) -> Iterator[dict[str, str]]:
    """Documents of small talk, each with two sentences of news, which are its summary."""
    rng = random.Random(seed)
    things = ["bridge", "school", "harbor", "market", "library", "station", "museum", "factory", "garden", "tunnel"]
    days = ["Monday", "Tuesday", "Friday", "Sunday"]
    for index in range(count):
        news = [f"Officials {verb} the {rng.choice(things)} on {rng.choice(days)}." for verb in ("closed", "sold")]
        sentences = [
            f"Some {rng.choice(['like', 'pass', 'paint'])} an old {rng.choice(things)} near a {rng.choice(things)}."
            for _ in range(rng.randint(3, 7))
        ]
        for sentence in news:
            sentences.insert(rng.randint(0, len(sentences)), sentence)
        yield {"id": f"row-{index}", "document": " ".join(sentences), "summary": "\n".join(news)}
