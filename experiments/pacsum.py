"""PacSum (Zheng and Lapata, 2019) with tf-idf and its authors' default settings: β = 0, λ1 = 0, λ2 = 1."""

from collections.abc import Sequence

import numpy as np

from experiments.sentence_vectors import term_counts


def pacsum_scores(sentences: Sequence[str]) -> np.ndarray:
    """A sentence scores by how much it resembles those that follow it. The idf counts this document's sentences."""
    counts = term_counts(sentences)
    holding = (counts > 0).sum(0)
    weighted = counts * np.log((len(sentences) - holding + 0.5) / (holding + 0.5))
    similarity = weighted @ weighted.T
    np.fill_diagonal(similarity, 1)
    return np.asarray(np.triu(similarity - similarity.min(), 1).sum(1))
