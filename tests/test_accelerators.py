"""What a CPU can test of accelerators: the mesh, lowering for CUDA and TPU, and the arrays that cuDNN is given."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax._src.cudnn import fused_attention_stablehlo

from benchmarks import __main__ as benchmarks
from benchmarks import check
from evisum import selector
from evisum.abstractor import DECODING
from evisum_core import generation
from evisum_core.nn import attention
from evisum_core.nn.bart import Bart
from evisum_core.nn.pretrained import random_architecture
from evisum_core.nn.weights import Blueprint
from evisum_core.pipeline import Selected
from evisum_core.runtime import data_mesh
from evisum_core.search import SearchSettings
from evisum_core.selection import Chosen
from evisum_core.training.config import load_config
from evisum_core.training.optimizers import trained_part
from evisum_core.training.sharding import Placement
from evisum_core.training.step import Update
from experiments import train_selector
from tests.helpers import CONFIG, METHODS, REFERENCES, ROOT, assert_close, draws, small_batch, small_pipeline

CUDNN_FORWARD, CUDNN_BACKWARD = "__cudnn$fmhaScaleBiasSoftmax", "__cudnn$fmhaScaleBiasSoftmaxBackward"


@dataclass(frozen=True)
class FakeDevice:
    id: int = 0
    slice_index: int = 0
    process_index: int = 0
    platform: str = "gpu"
    device_kind: str = "NVIDIA H100 80GB HBM3"
    compute_capability: str = "9.0"

    def memory_stats(self):
        return {}


def test_the_mesh_spans_the_nodes_of_a_gpu_cluster(monkeypatch):
    devices = [FakeDevice(index, slice_index=index // 2) for index in (4, 0, 3, 1, 5, 2)]
    with pytest.raises(ValueError, match="multi-slice"):
        jax.make_mesh((6,), ("data",), devices=devices)
    monkeypatch.setattr(jax, "devices", lambda: devices)
    mesh = data_mesh()
    assert dict(mesh.shape) == {"data": 6} and mesh.axis_types == (jax.sharding.AxisType.Auto,)
    assert [device.id for device in mesh.devices] == list(range(6))


@pytest.fixture(params=["cuda", "tpu"])
def export(request, monkeypatch):
    """Returns a function that traces as on that platform, and returns the exported StableHLO."""
    platform = request.param
    device = FakeDevice() if platform == "cuda" else FakeDevice(platform="tpu", device_kind="TPU v5 lite")

    def export_function(build_function, *arguments):
        custom_calls = CUDNN_FORWARD, CUDNN_BACKWARD, "CustomSPMDPartitioning"
        with monkeypatch.context() as patch:
            patch.setattr(jax, "default_backend", lambda: device.platform)
            patch.setattr(jax, "local_devices", lambda: [device])
            patch.setattr(fused_attention_stablehlo, "check_cudnn_version", lambda: 91900)
            jax.clear_caches()
            allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in custom_calls]
            exported = jax.export.export(build_function(), platforms=[platform], disabled_checks=allowed)(*arguments)
        jax.clear_caches()
        assert exported.platforms == (platform,)
        return exported.mlir_module()

    export_function.platform = platform
    return export_function


def export_training_step(export, config, loss, shapes, batch):
    """Exports the gradient and the optimizer with FSDP, and returns the gradient's StableHLO."""
    placement = Placement(data_mesh(), fsdp=True)
    trained, optimizer = trained_part(config, shapes)
    frozen = {name: shape for name, shape in shapes.items() if name not in trained}

    def build_step():
        update = Update(loss, optimizer, config.train, placement)

        def step(trained, frozen, batch, rows):
            return update._apply(update.first_state(trained), update._add(None, trained, frozen, batch, rows, 1, {}))

        return jax.jit(step)

    split = partial(jax.tree.map, lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=placement.by_example))
    return export(build_step, *placement.shapes((trained, frozen)), *split((batch, np.arange(4, dtype=np.int32))))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("esca", {"model.sentence_dropout": 0.1, "model.centrality": "pagerank"}),
        ("esca,transformer,pointwise,adagrad", {"data.max_source_tokens": 191}),
        ("esca,bart,self_attention", {}),
        ("ease,supervised", {"train.remat": True}),
        ("ease,span,mask_embedding,shared", {}),
    ],
)
def test_the_papers_training_steps_lower(export, name, settings):
    settings = {"model.random.layers": 1, **settings}
    pipeline, _ = small_pipeline(name, "bfloat16", **settings)
    paper, *variants = name.split(",")
    config = load_config(METHODS[paper][1], CONFIG, ["tiny", *variants], settings)
    module = export_training_step(export, config, pipeline.loss, pipeline.blueprint.shapes, small_batch(pipeline))
    assert (CUDNN_BACKWARD in module) == (export.platform == "cuda")


def test_the_selectors_training_step_lowers(export, corpus, selector_workdir, tmp_path, monkeypatch):
    settings = {"data.path": str(corpus), "model.abstractor": str(REFERENCES / "bart"), "data.articles": 4}
    config, jobs = load_config(selector.PRESETS, CONFIG, [], settings), []
    monkeypatch.setattr(train_selector, "fit", lambda job, *_: jobs.append(job))
    train_selector.train_selector(config, str(tmp_path))
    (job,) = jobs
    batch = jax.tree.map(lambda *rows: np.stack(rows), *map(job.row, range(4)))
    assert "stablehlo.dot_general" in export_training_step(export, config, job.loss, job.shapes, batch)


@pytest.mark.parametrize(("name", "precision"), [("esca", "bfloat16"), ("ease", "bfloat16"), ("ease", "float32")])
def test_the_search_lowers(export, name, precision):
    """With five beams, so that the queries and the cache have odd lengths. EASE's decoder is the default model's."""
    pipeline, weights = small_pipeline(name, precision, **{"model.random.layers": 1, "decode.beams": 5})
    plan = next(pipeline._plans(Selected([[5, 6, 7], [8, 9]], Chosen([0, 1]))))

    def build_search():
        generator = pipeline._generator
        return jax.jit(lambda weights, x, lengths: generator._search(weights, generator._encode(weights, x), lengths))

    module = export(build_search, weights, plan.inputs, np.zeros(1, np.int32))
    assert "stablehlo.while" in module
    assert (CUDNN_FORWARD in module) == (export.platform == "cuda" and precision == "bfloat16")


@pytest.fixture
def simulate_cudnn(monkeypatch):
    """Returns a function that turns the cuDNN path on in float32, with JAX's reference for the kernel."""
    reference, calls = jax.nn.dot_product_attention, []

    def attend(*arrays, implementation, **options):
        calls.append(implementation)
        return reference(*arrays, **options)

    def enable():
        jax.clear_caches()
        monkeypatch.setattr(jax.nn, "dot_product_attention", attend)
        for module in (attention, generation):
            monkeypatch.setattr(module, "supports_cudnn", lambda dtype: True)
        return calls

    yield enable
    jax.clear_caches()


@pytest.mark.parametrize(
    ("head_size", "bias_shape", "is_mask", "dropout_rate", "uses_cudnn"),
    [
        (8, (4, 1, 13), True, 0.0, True),
        (16, (1, 5, 13), True, 0.0, True),
        (8, (4, 1, 13), False, 0.0, False),
        (8, (4, 1, 13), True, 0.3, False),
        (12, (4, 1, 13), True, 0.0, False),
        (136, (4, 1, 13), True, 0.0, False),
    ],
)
def test_cudnn_gets_only_what_it_supports_and_equals_the_einsum(
    simulate_cudnn, head_size, bias_shape, is_mask, dropout_rate, uses_cudnn
):
    rng, layer = np.random.default_rng(0), attention.Attention(2 * head_size, 2, dropout_rate, nnx.Rngs(0))
    x, states = (10 * rng.standard_normal((4, length, 2 * head_size), np.float32) for length in (5, 13))
    mask = (rng.random(bias_shape) < 0.5) & (np.arange(13) < 11) | (np.arange(13) == 1)
    gates = -rng.random(bias_shape, np.float32)

    def compute_loss(x, states, gates):
        return jnp.sin(layer(x, [layer.keys_values(states)], mask if is_mask else gates, draws(4))).sum()

    def compute_results():
        with jax.set_mesh(data_mesh()):
            return jax.jit(jax.value_and_grad(compute_loss, (0, 1, 2)))(x, states, gates)

    expected, calls = compute_results(), simulate_cudnn()
    assert_close(compute_results(), expected, 1e-4)
    assert calls == ["cudnn"] * uses_cudnn and expected[1][2].any() != is_mask


@pytest.mark.slow
def test_cudnn_on_two_devices():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "cuda-esca-settings0 or equals_the_einsum"]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}).returncode == 0


@pytest.mark.slow
def test_a_search_through_cudnn_generates_the_same_tokens(simulate_cudnn, monkeypatch):
    monkeypatch.setattr(generation, "_WIDEST_SEARCH", 192)
    architecture = random_architecture("bart", 50, 256, {"width": 32, "layers": 1, "heads": 2, "hidden": 32})
    blueprint, rng = Blueprint(lambda rngs: Bart(architecture, "float32", rngs)), np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, x.shape).astype(np.float32) for name, x in blueprint.shapes.items()}
    rows = zip(rng.integers(4, 50, (3, 1, 128)), (9, 70, 128), strict=True)
    requests = [generation.Request((ids, np.arange(128)[None] < n), 128, n // 4) for ids, n in rows]

    def generate():
        generator = generation.Generator(blueprint, DECODING, SearchSettings(2, 2, 3, 0, 40, no_repeat_ngram=2))
        generator.batch_size = 4
        return generator(weights, [requests])[0]

    expected, calls = generate(), simulate_cudnn()
    assert generate() == expected and calls and len({tuple(part.tokens) for part in expected}) == 3


def test_the_check_refuses_a_cpu_and_fails_on_a_bad_measurement(monkeypatch, capsys):
    assert benchmarks.main(["check"]) == 1 and "finds no accelerator" in capsys.readouterr().err
    for value, status in [(0.5, 0), (1.5, 1), (np.nan, 1)]:
        monkeypatch.setattr(check, "check_model", lambda *_, value=value: [check.Measurement("Error", value, 1)])
        assert benchmarks.main(["check", "--allow-cpu"]) == status
        assert capsys.readouterr().out.count("FAILED") == 2 * status


@pytest.mark.slow
def test_the_check_passes_without_tensorflow(monkeypatch, capsys):
    monkeypatch.delattr("evisum_core.data.cache.call_in_worker")
    monkeypatch.setattr(check, "PAPERS", check.PAPERS[1:])  # Each model takes a minute on a CPU.
    assert benchmarks.main(["check", "--allow-cpu"]) == 0
    assert "0 of 8 checks failed" in capsys.readouterr().out
