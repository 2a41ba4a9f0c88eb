from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from esca_jax.centrality import PageRank, WeightedCentrality
from esca_jax.control import controlled_scores
from esca_jax.interaction import InteractionMatrix
from esca_jax.pointer import Copyable, Mixture, continuations, deployed_attention, log_probabilities, smoothed_nll
from esca_jax.ranking import pairwise_loss, pointwise_loss
from evisum_core.generation import Request
from evisum_core.method import Reading
from evisum_core.nn.attention import mask_bias
from evisum_core.pipeline import Selected
from evisum_core.scores import Thresholds
from evisum_core.selection import Chosen
from evisum_core.windows import padded
from tests.helpers import assert_close, small_batch, small_pipeline

VOCABULARY = 9
IDS = np.array([[0, 4, 5, 4, 7, 4, 2], [0, 3, 3, 2, 0, 0, 0]])
COPYABLE = IDS > 2
SOURCE = Copyable(IDS, COPYABLE, None, None, None, None, None)
TARGET = np.array([[4, 7, 8], [3, 0, 2]])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def matrix(float64):
    matrix = InteractionMatrix(6, nnx.Rngs(0))
    matrix.bias[...] = jnp.float32(0.25)
    return matrix


def mixture_of(vocabulary_logits, copy_logits, gen_logit):
    copy = jax.nn.softmax(copy_logits + mask_bias(COPYABLE)[:, None])
    return Mixture(jax.nn.log_softmax(vocabulary_logits), copy, gen_logit, None)


def test_the_matrix_is_equation_2_as_a_double_loop(matrix):
    h, lengths = normal(2, 7, 6), [7, 4]
    result = matrix(h, np.arange(7) < np.array(lengths)[:, None])
    w_c, w_r, w_s, w_n = (np.float64(w[...]) for w in (matrix.w_c, matrix.w_r, matrix.w_s, matrix.w_n))
    for document, s in enumerate(lengths):
        x, q = h[document, :s], np.zeros((7, 7))
        for i in range(s):
            a = sum((q[t, k] * x[t] for t in range(i) for k in range(s)), np.zeros(6)) / s
            for j in range(s):
                bilinear = x[i] @ w_r @ x.mean(0) + x[i] @ w_s @ x[j] - x[i] @ w_n @ np.tanh(a)
                q[i, j] = sigmoid(w_c @ x[i] + bilinear / np.sqrt(6) + 0.25)
        assert_close(result.q[document], q, 1e-10)


def test_the_named_terms_add_up_to_the_logit(matrix):
    result = matrix(normal(2, 5, 6), np.ones((2, 5), bool))
    total = (result.informativeness + result.relevance)[..., None] + result.novelty + result.bias[:, None, None]
    assert_close(sigmoid(total), result.q, 1e-10)


def test_without_redundancy_novelty_is_similarity_and_the_first_row_never_has_any(matrix):
    h, mask = normal(1, 5, 6), np.ones((1, 5), bool)
    similarity = h[0] @ np.float64(matrix.w_s[...]) @ h[0].T / np.sqrt(6)
    assert_close(matrix(h, mask).novelty[0, 0], similarity[0], 1e-10)
    assert np.abs(matrix(h, mask).novelty[0, 1:] - similarity[1:]).min() > 1e-4
    matrix.w_n[...] = jnp.zeros((6, 6), jnp.float32)
    assert_close(matrix(h, mask).novelty[0], similarity, 1e-10)


def test_centrality_is_never_negative(float64):
    centrality, q = WeightedCentrality(8), sigmoid(normal(2, 5, 5))
    assert_close(centrality(q, None), 0.2 * q.sum(-1))
    centrality.theta[...] = jnp.float32(5 * normal(8))
    assert centrality(q, None).min() > 0


def test_deployed_attention_is_equation_5(float64):
    logits, p_sen, sentence = normal(1, 3, 6), sigmoid(normal(1, 3)), np.array([0, 0, 0, 1, 1, 2])
    c, alpha = np.array([[0.5, 3.0, 0.0]]), jax.nn.softmax(logits)
    deployed = deployed_attention(logits, p_sen, c[:, sentence])
    boosted = alpha * (1 + p_sen[..., None] * c[:, None, sentence])
    assert_close(deployed, boosted / boosted.sum(-1, keepdims=True), 1e-10)
    assert_close(deployed[..., 0] / deployed[..., 2], alpha[..., 0] / alpha[..., 2], 1e-10)
    assert_close(deployed_attention(logits, 0 * p_sen, c[:, sentence]), alpha, 1e-10)
    assert_close(deployed_attention(logits, p_sen, np.full((1, 6), 2.0)), alpha, 1e-10)
    raised = deployed_attention(logits, p_sen, (c + [1, 0, 0])[:, sentence])
    assert (raised[..., :3].sum(-1) > deployed[..., :3].sum(-1)).all()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_sparse_loss_equals_the_dense_one(float64, smoothing):
    inputs = (normal(2, 3, VOCABULARY), normal(2, 3, 7, seed=1), normal(2, 3, seed=2))

    def dense_probabilities(inputs):
        mixture = mixture_of(*inputs)
        p_gen = jax.nn.sigmoid(mixture.gen_logit)[..., None]
        return p_gen * jnp.exp(mixture.log_vocab) + (1 - p_gen) * (mixture.copy @ np.eye(VOCABULARY)[IDS])

    def dense(inputs):
        wanted = np.where(np.eye(VOCABULARY)[TARGET], 1 - smoothing, smoothing / (VOCABULARY - 1))
        return -(wanted * jnp.log(dense_probabilities(inputs))).sum()

    def sparse(inputs):
        return smoothed_nll(mixture_of(*inputs), SOURCE, TARGET, smoothing).sum()

    assert_close(*(jax.jit(jax.value_and_grad(loss))(inputs) for loss in (sparse, dense)), 1e-10)
    probabilities = jnp.exp(log_probabilities(mixture_of(*inputs), SOURCE))
    assert_close(probabilities, dense_probabilities(inputs), 1e-10)
    assert_close(probabilities.sum(-1), np.ones((2, 3)), 1e-10)


def test_the_loss_stays_finite_when_p_gen_saturates():
    inputs = (normal(2, 3, VOCABULARY), 60 * normal(2, 3, 7), np.array([[-200.0] * 3, [200.0, -200.0, 200.0]]))
    result = jax.jit(jax.value_and_grad(lambda x: smoothed_nll(mixture_of(*x), SOURCE, TARGET, 0.1).sum()))(inputs)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result))


def test_the_pairwise_loss():
    c, mask = normal(3, 4), np.array([[1, 1, 1, 0], [1, 1, 1, 1], [1, 1, 0, 0]], bool)
    labels = np.array([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 0]], bool)  # Only the first document has pairs.
    loss = pairwise_loss(c, labels, mask)
    assert loss.divisor == 1
    assert_close(loss.total, -np.log(sigmoid(c[0, 0] - c[0, 1:3])).mean())
    assert_close(pairwise_loss(c + 7, labels, mask).total, loss.total)
    assert_close(pairwise_loss(np.ones((3, 4)), labels, mask).total, np.log(2))
    assert_close(jax.value_and_grad(lambda c: pairwise_loss(c, labels[1:], mask[1:]).total)(c[1:]), (0, 0 * c[1:]), 0)


def test_the_pointwise_loss():
    c, labels, mask = normal(2, 3), np.array([[1, 0, 0], [0, 1, 1]], bool), np.array([[1, 1, 1], [1, 1, 0]], bool)
    each = -np.log(np.where(labels, sigmoid(c), 1 - sigmoid(c)))
    assert_close(pointwise_loss(c, labels, mask)[:2], (each[0].mean() + each[1, :2].mean(), 2))


@pytest.mark.parametrize("term", Thresholds._fields)
def test_thresholds_are_equation_8(matrix, term):
    mask, centrality = np.arange(7) < np.array([[7], [4]]), WeightedCentrality(7)
    centrality.theta[...] = jnp.float32(normal(7))
    terms = matrix(normal(2, 7, 6), mask)
    values = sigmoid(np.asarray(terms.novelty if term == "novelty" else terms.relevance[..., None] + np.zeros(7)))
    steps = [0.0, 0.3, 0.5, 0.7, 1.0]
    results = [controlled_scores(terms, mask, Thresholds(**{term: step}), centrality).matrix for step in steps]
    assert np.array_equal(results[0].centrality, centrality(terms.q, mask))
    for step, result in zip(steps, results, strict=True):
        kept = result.novelty_mask & result.relevance_mask
        assert np.array_equal(kept, values >= step) and np.array_equal(result.q, terms.q)
        assert np.array_equal(result.relevance_mask.any(-1), result.relevance_mask.all(-1))
        assert_close(result.centrality, (terms.q * kept) @ np.logaddexp(0, centrality.theta[...]))
    for lower, higher in pairwise(results):
        assert (higher.masked <= lower.masked).all() and (higher.centrality <= lower.centrality).all()
    assert results[0].centrality.sum() > results[2].centrality.sum() > results[-1].centrality.sum() == 0


def test_pagerank_is_power_iteration_even_with_empty_columns(float64):
    mask = np.arange(6) < np.array([[6], [4]])
    q = sigmoid(normal(2, 6, 6)) * mask[:, None] * mask[..., None]
    q[0, :, 2] = 0
    for c, matrix, s in zip(PageRank()(q, mask), q, mask.sum(1), strict=True):
        votes, expected = matrix[:s, :s] + ~matrix[:s, :s].any(0), np.full(s, 1 / s)
        for _ in range(200):
            expected = 0.2 / s + 0.8 * (votes / votes.sum(0)) @ expected
        assert_close(c, np.pad(expected, (0, 6 - s)), 1e-10)
        assert c.sum() == pytest.approx(1) and c[:s].min() >= 0.2 / s
    assert np.isfinite(jax.grad(lambda q: PageRank()(q, mask)[:, 0].sum())(q)).all()


def test_continuations_are_matching_runs_of_tokens():
    ids, history = (np.random.default_rng(seed).integers(0, 2, size) for seed, size in [(0, 30), (1, 8)])
    recent = np.array([[[history[t - k] if t >= k else -1 for k in range(3)] for t in range(8)]])
    for (t, n, k), found in np.ndenumerate(continuations(recent, ids[None])[0]):
        assert found == (t >= k and n > k and np.array_equal(ids[n - k - 1 : n], history[t - k : t + 1]))


def test_the_loss_builds_no_second_array_over_the_vocabulary():
    mixture = mixture_of(normal(2, 3, VOCABULARY), normal(2, 3, 7), normal(2, 3))

    def wide_results(function):
        steps = jax.make_jaxpr(function)(mixture).eqns
        return [
            x
            for step in steps
            for x in step.outvars
            if x.aval.size >= mixture.log_vocab.size and VOCABULARY in x.aval.shape
        ]

    assert wide_results(lambda mixture: log_probabilities(mixture, SOURCE))
    assert not wide_results(lambda mixture: smoothed_nll(mixture, SOURCE, TARGET, 0.1))


def test_a_short_last_window_competes_with_full_ones():
    pipeline, weights = small_pipeline("esca", **{"model.random.layers": 1})
    weights |= {name: 0 * value for name, value in weights.items() if name.startswith("extractor/matrix/")}
    assert_close(
        pipeline.score(weights, [[5, 6]] * 12).sentences.score, np.full(12, 0.5)
    )  # Windows of 10 and 2 sentences.


def test_the_trace_follows_the_winning_beam():
    """Against teacher forcing, for documents that end at different steps."""
    pipeline, weights = small_pipeline("esca,bart", **{"decode.max_length": 20, "decode.no_repeat_ngram": 2})
    weights["pointer/generation_gate/bias"] -= 2
    weights["pointer/vocabulary_bias"][pipeline.tokenizer.eos] += 8
    batch, model = small_batch(pipeline), pipeline.blueprint(jax.device_put(weights))
    sources = batch.source.marked
    reading = Reading(batch.source, sources.sentence >= 0, np.float32(sigmoid(normal(4, 10))))
    requests = [
        [Request(jax.tree.map(lambda x, row=row: x[row : row + 1], reading), 192, least)]
        for row, least in enumerate([18, 3, 12, 6])
    ]
    written = [parts[0] for parts in pipeline._generator(weights, requests)]
    assert len({len(part.tokens) for part in written}) > 2

    @jax.jit
    def teacher_forced(model, previous):
        encoded = pipeline.method.decoding.encode(model, reading)
        return model.mixture(previous, encoded)

    mixture = jax.device_get(teacher_forced(model, np.stack([padded([2, *part.tokens], 21) for part in written])))
    for row, (tokens, trace) in enumerate(written):
        for t, token in enumerate(tokens):
            p_gen, sentence = sigmoid(mixture.gen_logit[row, t]), sources.sentence[row]
            copied = (1 - p_gen) * mixture.copy[row, t] * (sources.ids[row] == token)
            total = p_gen * np.exp(mixture.log_vocab[row, t, token]) + copied.sum()
            shares = np.array([copied[sentence == index].sum() / total for index in range(10)])
            assert_close([x[t] for x in trace], [p_gen, mixture.p_sen[row, t], shares], 1e-3)
    assert max(part.trace.copied.max() for part in written) > 0.1


def test_a_long_document_gets_one_summary_from_its_evidence_and_its_opening():
    pipeline, weights = small_pipeline("esca", **{"model.random.layers": 1, "data.max_source_tokens": 64})
    document = [[10 + index] * 10 for index in range(20)]  # Five fit a window.
    for evidence, read in [([1, 9, 19], [[0, 1, 2, 9, 19]]), (range(8, 15), [[8, 9, 10, 11], [12, 13, 14]])]:
        summary = pipeline.write(weights, [Selected(document, Chosen(evidence), np.ones(20))])[0]
        assert [indices for indices, _ in summary] == read
