"""From what was asked for to the systems that are run."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evisum.evaluation.first_window import restrict_to_first_window
from evisum.evaluation.model_systems import bart_baseline, extract_options, model_system, window_picker
from evisum.evaluation.settings import BART_BASELINES, EXTRACTIVE_BASELINES, Settings
from evisum.evaluation.systems import System, extractive_baseline, picker_of
from evisum.loading import has_checkpoints, load_model, model_identity, workdir_of
from evisum.model import Model
from evisum.selector_model import SelectorModel
from evisum.summarizer import Summarizer
from evisum_core.runtime import use_compilation_cache
from evisum_core.selection import EvidenceRule
from evisum_core.tokenizer import Tokenizer


def lineup(settings: Settings, encodings: MutableMapping[bytes, Any]) -> list[System]:
    """The models, then the baselines. BART keeps in `encodings` what several of them would encode."""
    options, extracts = settings.options, extract_options(settings.options, settings.extract_size)
    systems, loaded = [], {}
    use_compilation_cache()
    for name in settings.models:
        workdir = workdir_of(None if name == "default" else name)
        step = settings.step if has_checkpoints(workdir) else None
        loaded[name] = model = load_model(workdir, settings.precision, step, settings.decode_overrides)
        identity = [model_identity(model, workdir, settings.precision, step), sorted(settings.decode_overrides.items())]
        summarizer = Summarizer(model)  # The variants share its cache of encodings.
        variants = {name: options} if options != extracts else {}
        for label, variant in (variants | {f"{name} top-{settings.extract_size}": extracts}).items():
            systems.append(_apply_protocol(model_system(label, summarizer, identity, variant), model, settings))
    barts = [model for model in loaded.values() if isinstance(model, SelectorModel)]
    wanted = _baselines(settings, has_bart=bool(barts))
    if with_bart := [name for name in wanted if name in BART_BASELINES]:
        barts = barts or [_load_default_model(settings)]
        owners = loaded or {"default": barts[0]}
        systems += [system for name in with_bart for system in _bart_baselines(name, barts[0], owners, settings)]
    for model in barts[:1]:  # The others may have other weights.
        model.abstractor.remember(encodings)
    size, seed = settings.extract_size, settings.seed
    return systems + [extractive_baseline(name, size, seed) for name in wanted if name in EXTRACTIVE_BASELINES]


def _baselines(settings: Settings, has_bart: bool) -> Sequence[str]:
    """Unless they are named, those that need no further model."""
    if settings.baselines is not None:
        return list(dict.fromkeys(settings.baselines))
    return ["bart-full", "bart-lead"] * (has_bart and not settings.options.extractive) + list(EXTRACTIVE_BASELINES)


def _apply_protocol(system: System, model: Model, settings: Settings) -> System:
    return restrict_to_first_window(system, model) if settings.first_window else system


def _bart_baselines(
    name: str, bart: SelectorModel, owners: Mapping[str, Model], settings: Settings
) -> Iterator[System]:
    """One for each size of evidence that the models have."""
    ranking = name.removeprefix("bart-")
    if ranking == "full":
        yield bart_baseline(name, bart, settings, window_picker(bart), "the text, cut to its window", False)
        return
    sizes = {}
    for owner, model in owners.items():
        rule = replace(settings.options.rule(model.rule), repeat_limit=0, of_tokens=False, joint_core=False)
        sizes[rule, model.layout if settings.first_window else None] = owner
    for (rule, _), owner in sizes.items():
        picker = picker_of(ranking, partial(_opening_size, rule, bart.tokenizer), settings.seed)
        label = f"{name} for {owner}" if len(sizes) > 1 else name
        system = bart_baseline(label, bart, settings, picker, f"{ranking} sentences, by the budget of {owner}", True)
        yield _apply_protocol(system, owners[owner], settings)


def _opening_size(rule: EvidenceRule, tokenizer: Tokenizer, sentences: Sequence[str]) -> int:
    return len(rule.take(range(len(sentences)), list(map(len, tokenizer.encode_sentences(sentences)))))


def _load_default_model(settings: Settings) -> SelectorModel:
    model = load_model(workdir_of(None), settings.precision, None, settings.decode_overrides)
    assert isinstance(model, SelectorModel)
    return model
