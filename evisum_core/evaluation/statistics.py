"""Weighted means over N documents, with seeded intervals and paired tests, for M columns of values at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
RESAMPLES = 10_000
_CELLS = 2**22  # Resamples times documents that are held at once.


class Sample(NamedTuple):
    """The documents' strata, and their weights, which add up to 1."""

    strata: list[np.ndarray]  # of indices
    weights: np.ndarray  # [N]


def weighted_sample(groups: Sequence[str], mix: Mapping[str, float] | None) -> Sample:
    """Each group counts by its share of `mix`, however many documents it has. Without one, all documents are equal."""
    if mix is None:
        return Sample([np.arange(len(groups))], np.full(len(groups), 1 / len(groups)))
    strata = [np.flatnonzero(np.array(groups) == name) for name in mix]
    weights = np.zeros(len(groups))
    for indices, share in zip(strata, mix.values(), strict=True):
        weights[indices] = share / sum(mix.values()) / len(indices)
    return Sample(strata, weights)


def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[N, M] and [..., N] -> [..., M]. A NaN is left out, and a column of nothing else has the mean NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ np.nan_to_num(values)) / (weights @ ~np.isnan(values)))


def intervals(values: np.ndarray, sample: Sample, seed: int) -> np.ndarray:
    """[2, M]: the percentile bootstrap of `means`, drawing documents within each stratum."""
    rng, drawn = np.random.default_rng(seed), []
    for size in _batch_sizes(len(values)):
        counts = np.zeros((size, len(values)))
        for indices in sample.strata:
            picks = rng.integers(len(indices), size=(size, len(indices))) + len(indices) * np.arange(size)[:, None]
            counts[:, indices] = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        drawn.append(means(values, counts * sample.weights))
    bounds, present = np.full((2, values.shape[1]), np.nan), ~np.isnan(values).all(0)
    tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    bounds[:, present] = np.nanquantile(np.concatenate(drawn)[:, present], tails, axis=0)
    return bounds


def p_values(differences: np.ndarray, sample: Sample, seed: int) -> np.ndarray:
    """[M]: the two-sided paired randomization test, which swaps the two systems on each document at random."""
    rng, weighted = np.random.default_rng(seed), differences * sample.weights[:, None]
    observed = np.abs(weighted.sum(0)) - 1e-9  # A tie counts, however it is rounded.
    as_large = sum(
        (np.abs(rng.choice([-1.0, 1.0], (size, len(weighted))) @ weighted) >= observed).sum(0)
        for size in _batch_sizes(len(weighted))
    )
    return np.asarray((as_large + 1) / (RESAMPLES + 1))


def _batch_sizes(documents: int) -> Iterator[int]:
    size = max(_CELLS // documents, 1)
    return (min(size, RESAMPLES - start) for start in range(0, RESAMPLES, size))
