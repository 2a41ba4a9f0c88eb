"""EASE's settings. Those that the paper leaves out follow fairseq's recipe for BART, which it cites."""

from evisum_core.training.presets import RANDOM_BACKBONE, TINY, Presets, optimizer_group

PRESETS = Presets(
    name="ease",
    main={
        "data.max_source_tokens": 1024,
        "data.max_sentences": 128,
        "data.max_target_tokens": 142,
        "model.extractor": "facebook/bart-base",
        "model.abstractor": "facebook/bart-large",
        "model.prior": 0.5,
        "model.beta": 5.0,
        "model.temperature": 0.01,
        "model.final_temperature": 0.01,
        "model.label_smoothing": 0.1,
        **RANDOM_BACKBONE,
        "train.steps": 20_000,
        "train.batch_size": 64,
        "train.microbatch_size": 1,
        "train.clip_norm": 0.1,
        **optimizer_group("extractor", "(?!abstractor/)", 3e-5, 500, weight_decay=0.01),
        **optimizer_group("abstractor", "abstractor/", 3e-5, 500, weight_decay=0.01),
        "decode.beams": 4,
        "decode.min_length": 56,
        "decode.max_length": 142,
        "decode.length_penalty": 2.0,
        "decode.length_offset": 0,
        "decode.no_repeat_ngram": 3,
        "decode.block_words": False,
        "decode.stop_with_best_beam": False,
    },
    variants={
        "sentence": {},
        "tiny": {
            **TINY,
            "model.extractor": "",
            "model.abstractor": "",
            "model.prior": 0.3,
            # At τ = 0.01 a small batch has almost no gate with a gradient, and a shared clip passes its spikes on.
            "model.temperature": 0.5,
            "model.final_temperature": 0.1,
            "train.clip_norm": 0.0,
            "optimizer.extractor.clip_norm": 1.0,
            "optimizer.extractor.learning_rate": 3e-4,
            "optimizer.extractor.warmup": 10,
            "optimizer.abstractor.clip_norm": 1.0,
            "optimizer.abstractor.learning_rate": 5e-3,
            "optimizer.abstractor.warmup": 10,
        },
    },
)
