"""The gates and the loss terms, on their own."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from ease_jax.gates import hard_budget, log_gates, logistic_noise
from ease_jax.losses import kl_to_prior, lasso, oracle_cross_entropy, smoothed_nll
from evisum_core.nn.attention import attention_logits
from evisum_core.scores import DocumentScores, SentenceScores, token_scores
from evisum_core.selection import EvidenceRule, runs, select
from tests.helpers import assert_close


def test_a_log_bias_is_a_multiplicative_mask(float64):
    rng = np.random.default_rng(0)
    queries, keys, values = (rng.standard_normal(shape) for shape in [(1, 1, 3, 4), (1, 1, 4, 5), (5,)])

    def by_bias(logits):
        bias = log_gates(logits, 0.0, 0.5)[None, None]
        return (jax.nn.softmax(attention_logits(queries, keys) + bias[:, None]) @ values).sum()

    def by_product(logits):
        weights = jax.nn.sigmoid(logits / 0.5) * np.exp(queries @ keys / 2)
        return (weights / weights.sum(-1, keepdims=True) @ values).sum()

    assert_close(*(jax.value_and_grad(form)(2 * values) for form in (by_bias, by_product)), 1e-10)


def test_the_logistic_form_is_the_two_class_gumbel_softmax(float64):
    rng = np.random.default_rng(0)
    p, gumbel = rng.uniform(size=50), rng.gumbel(size=(2, 50))
    expected = jax.nn.softmax((np.log([1 - p, p]) + gumbel) / 0.3, axis=0)[1]
    assert_close(jnp.exp(log_gates(np.log(p / (1 - p)), gumbel[1] - gumbel[0], 0.3)), expected, 1e-10)


def test_samples_average_to_the_expectation_over_all_masks():
    p, costs = np.array([0.2, 0.5, 0.9]), np.array([1.0, -2.0, 0.7])
    keys = jax.random.split(jax.random.key(0), 40_000)
    noise, logits = logistic_noise(keys, 3), np.log(p / (1 - p))
    assert np.array_equal(logistic_noise(keys[:5], 8)[:, :3], noise[:5])
    for temperature in (2.0, 0.01):
        gates = np.exp(log_gates(logits, noise, temperature))
        assert_close((gates > 0.5).mean(0), p, 0.01)
    masks = np.array(list(itertools.product([0, 1], repeat=3)))
    assert_close(np.tanh(gates @ costs).mean(), np.where(masks, p, 1 - p).prod(1) @ np.tanh(masks @ costs), 0.01)


def test_the_kl(float64):
    logits, prior_logit = np.linspace(-6, 6, 25), np.log(0.3 / 0.7)
    p = 1 / (1 + np.exp(-logits))
    assert_close(kl_to_prior(logits, 0.3), p * np.log(p / 0.3) + (1 - p) * np.log((1 - p) / 0.7), 1e-10)
    assert kl_to_prior(logits, 0.3).min() > 0
    assert_close(kl_to_prior(prior_logit, 0.3), 0, 1e-10)
    assert_close(jax.grad(lambda x: kl_to_prior(x, 0.3).sum())(logits), p * (1 - p) * (logits - prior_logit), 1e-10)


def test_extreme_logits_stay_finite():
    result = jax.value_and_grad(lambda x: (kl_to_prior(x, 0.5) + log_gates(x, 0.0, 0.01)).sum())(
        jnp.array([-100.0, 100])
    )
    assert all(np.isfinite(leaf).all() for leaf in result)


def test_hard_budgets_are_exact_nested_and_those_of_inference():
    logits = np.random.default_rng(0).integers(0, 4, (12, 12)).astype(np.float32)  # With many ties.
    mask, smaller = np.tri(12, dtype=bool), False
    for tenths in range(1, 10):
        rule = EvidenceRule(tenths / 10, repeat_limit=1)
        kept = np.asarray(hard_budget(logits, mask, rule))
        assert kept.sum(1).tolist() == [min(s, max(3, -(-tenths * s // 10))) for s in range(1, 13)]
        assert not (kept & ~mask).any() and not (smaller & ~kept).any()
        chosen = select(DocumentScores(SentenceScores(logits[-1]), [1] * 12), [""] * 12, rule)
        assert np.flatnonzero(kept[-1]).tolist() == chosen.sentences
        smaller = kept


def test_label_smoothing():
    logits, target = np.random.default_rng(0).standard_normal((2, 3, 5)), np.array([[0, 4, 2], [1, 1, 3]])
    wanted = np.where(np.eye(5)[target], 0.9, 0.1 / 4)
    assert_close(smoothed_nll(logits, target, 0.1), -(wanted * jax.nn.log_softmax(logits)).sum(-1))


def test_token_budgets_are_exact_nested_and_those_of_inference():
    logits = np.random.default_rng(0).integers(0, 9, (1, 100)).astype(np.float32)
    mask, smaller = (np.arange(100) < 90)[None], False
    for percent in (1, 10, 30, 31, 70, 100):
        rule = EvidenceRule(percent / 100, minimum=1, of_tokens=True)
        kept = np.asarray(hard_budget(logits, mask, rule))[0]
        assert kept.sum() == -(-percent * 90 // 100) and not kept[90:].any() and not (smaller & ~kept).any()
        chosen = select(token_scores(logits[0, :90], [40, 0, 1, 49]), [""] * 4, rule)
        assert np.array_equal(np.concatenate(chosen.tokens), kept[:90])
        assert chosen.sentences == [index for index, part in enumerate(chosen.tokens) if True in part]
        smaller = kept


def test_the_lasso_counts_transitions_and_has_the_stated_expectation():
    masks, p = np.array(list(itertools.product([0.0, 1.0], repeat=5))), np.array([[0.2, 0.5, 0.9, 0.4, 0.7]])
    real = np.array([[False, True, True, True, True]])
    transitions = [len(list(itertools.groupby(mask[1:]))) - 1 for mask in masks]
    for reading in ("sample", "expectation", "probability"):
        assert lasso(masks, masks, real, reading).sum(1).tolist() == transitions
    assert lasso(masks, 0 * masks, real, "sample").sum(1).tolist() == transitions
    assert_close(lasso(masks[:1], p, real, "expectation").sum(), np.where(masks, p, 1 - p).prod(1) @ transitions)
    assert_close(lasso(masks[:1], p, real, "probability").sum(), 0.4 + 0.5 + 0.3)
    assert runs(np.array([1, 1, 0, 1, 0, 0, 1], bool)).tolist() == [[0, 2], [3, 4], [6, 7]]


def test_the_oracles_term_is_a_binary_cross_entropy():
    p, labels = np.array([0.1, 0.6, 0.9]), np.array([True, False, True])
    assert_close(oracle_cross_entropy(np.log(p / (1 - p)), labels), -np.log([0.1, 0.4, 0.9]))
    assert_close(oracle_cross_entropy(np.array([100.0, -100]), np.array([False, False])), np.array([100, 0]))
