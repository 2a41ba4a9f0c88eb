"""ESCA's settings. Those that the paper leaves out follow its authors' code and PreSumm."""

from evisum_core.training.presets import RANDOM_BACKBONE, TINY, Presets, Settings, optimizer_group

_GROUPS = {
    "encoder": "encoder/",
    "extractor": "extractor/|ranking_loss/",
    "decoder": "decoder|target_tokens|pointer/(combine|vocabulary_bias)",
    "pointer": "pointer/(?!combine|vocabulary_bias)",
}


def _rates(encoder: float, extractor: float, decoder: float, pointer: float) -> Settings:
    peaks = zip(_GROUPS, (encoder, extractor, decoder, pointer), strict=True)
    return {f"optimizer.{group}.learning_rate": peak for group, peak in peaks}


def _in_every_group(**settings: object) -> Settings:
    return {f"optimizer.{group}.{key}": value for group in _GROUPS for key, value in settings.items()}


def _paper_schedule(group: str, base: float, warmup: int) -> Settings:
    """The paper's rates are bases of the schedule base · min(step^-0.5, step · warmup^-1.5)."""
    return optimizer_group(group, _GROUPS[group], base / warmup**0.5, warmup, schedule="rsqrt", epsilon=1e-9)


PRESETS = Presets(
    name="esca",
    main={
        "data.oracle": "rouge_l",
        "data.max_source_tokens": 512,
        "data.max_sentences": 50,
        "data.max_target_tokens": 140,
        "model.family": "bert",
        "model.encoder": "bert-base-uncased",
        "model.pooling": "marker",
        "model.sentence_layers": 1,
        "model.sentence_dropout": 0.1,
        "model.scorer": "matrix",
        "model.centrality": "weighted",
        "model.ranking_loss": "pairwise",
        "model.abstractive": True,
        "model.decoder_layers": 6,
        "model.decoder_dropout": 0.2,
        "model.heads": 8,
        "model.hidden": 2048,
        "model.continuation": 0,
        "model.label_smoothing": 0.1,
        **RANDOM_BACKBONE,
        "train.steps": 100_000,
        **_paper_schedule("encoder", 0.002, 20_000),
        **_paper_schedule("extractor", 0.002, 20_000),
        **_paper_schedule("decoder", 0.2, 10_000),
        **_paper_schedule("pointer", 0.2, 10_000),
        "decode.beams": 4,
        "decode.min_length": 50,
        "decode.max_length": 120,
        "decode.length_penalty": 0.95,
        "decode.length_offset": 5,
        "decode.no_repeat_ngram": 3,
        "decode.block_words": True,
        "decode.stop_with_best_beam": True,
    },
    variants={
        "bert": {},
        "transformer": {
            "data.max_source_tokens": 400,
            "model.family": "transformer",
            "model.encoder": "",
            "model.random.width": 512,
            "model.random.layers": 6,
            "model.random.heads": 8,
            "model.random.hidden": 1024,
            "model.random.vocabulary": 30_000,
            "model.hidden": 1024,
            "train.steps": 200_000,
            "train.patience": 5,
            **{key: value for group in _GROUPS for key, value in _paper_schedule(group, 0.15, 8_000).items()},
        },
        "bart": {
            "data.max_source_tokens": 1024,
            "model.family": "bart",
            "model.encoder": "facebook/bart-base",
            "model.pooling": "mean",
            "model.continuation": 3,
            "train.steps": 20_000,
            "train.clip_norm": 1.0,
            **_rates(3e-5, 1e-4, 3e-5, 1e-4),
            **_in_every_group(schedule="linear", warmup=500),
        },
        "pointwise": {"model.ranking_loss": "pointwise"},
        "self_attention": {"model.scorer": "self_attention", "model.sentence_layers": 2},
        "extractor": {"model.abstractive": False},
        "small": {
            "data.validation_rows": 489,
            "data.max_source_tokens": 384,
            "data.max_target_tokens": 80,
            "model.encoder": "sentence-transformers/all-MiniLM-L6-v2",
            "model.pooling": "mean",
            "model.decoder_layers": 2,
            "model.heads": 6,
            "model.hidden": 1024,
            "model.continuation": 3,
            "train.steps": 500,
            "train.batch_size": 8,
            "train.microbatch_size": 8,
            "train.precision": "float32",
            "train.dropout": False,
            "train.frozen": "encoder/",
            "train.clip_norm": 1.0,
            "train.patience": 0,
            "train.checkpoint_every": 100,
            **_rates(1e-4, 2e-4, 1e-3, 1e-3),
            **_in_every_group(schedule="linear", warmup=30),
            "decode.min_length": 70,
        },
        "bart,small": {
            "model.encoder": "facebook/bart-base",
            "train.steps": 200,
            **_rates(5e-5, 1e-4, 1e-4, 5e-4),
            **_in_every_group(warmup=15),
        },
        "transformer,small": {
            "model.encoder": "",
            "model.random.width": 192,
            "model.random.layers": 2,
            "model.random.heads": 6,
            "model.random.vocabulary": 8000,
            "train.steps": 1000,
            "train.frozen": "",
            **_rates(1e-3, 2e-4, 1e-3, 1e-3),
        },
        "tiny": {
            **TINY,
            **RANDOM_BACKBONE,
            "model.encoder": "",
            "model.decoder_layers": 1,
            "model.heads": 2,
            "model.hidden": 128,
            "model.sentence_dropout": 0.0,
            "model.decoder_dropout": 0.0,
            **_rates(3e-3, 3e-3, 5e-3, 5e-3),
            **_in_every_group(schedule="rsqrt", warmup=10),
        },
        "adagrad": {
            **_in_every_group(algorithm="adagrad", schedule="constant", learning_rate=0.15, warmup=0),
            "train.clip_norm": 2.0,
        },
        "presumm_search": {"decode.beams": 5, "decode.max_length": 200},
    },
    exclusive=[("bert", "transformer", "bart"), ("small", "tiny")],
    choices={
        "family": ("bert", "transformer", "bart"),
        "scorer": ("matrix", "self_attention"),
        "centrality": ("weighted", "pagerank"),
        "ranking_loss": ("pairwise", "pointwise"),
    },
)
