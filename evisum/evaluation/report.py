"""Results for people to read."""

from collections.abc import Mapping
from typing import Any

from evisum_core.rouge import KINDS
from evisum_core.tables import Block, as_terminal_text, markdown_document

Results = Mapping[str, Any]

_OTHER_MEASURES = {  # title and format
    "words": ("Words", ".0f"),
    "read": ("Read %", ".1f"),
    "novel_1grams": ("Novel words %", ".1f"),
    "novel_2grams": ("Novel bigrams %", ".1f"),
    "repeated_3grams": ("Repeated trigrams %", ".1f"),
    "sufficiency": ("Sufficiency", ".2f"),
    "comprehensiveness": ("Comprehensiveness", ".2f"),
}


def as_text(results: Results) -> str:
    return as_terminal_text(_blocks(results))


def as_markdown(results: Results) -> str:
    return markdown_document(_blocks(results))


def _blocks(results: Results) -> list[Block]:
    systems, groups = results["systems"], results["groups"]
    rouge = [
        {"System": system["name"]}
        | {title: _interval(system["measures"][kind], ".2f") for kind, title in KINDS.items()}
        | {f"ROUGE-1, {group}": f"{system['groups'][group]['rouge1']:.2f}" for group in groups if len(groups) > 1}
        for system in systems
    ]
    differences = [
        {"Difference": f"{pair['system']} - {pair['against']}"}
        | {title: _interval(pair["differences"][kind], "+.2f") for kind, title in KINDS.items()}
        | {"p, ROUGE-1": f"{pair['differences']['rouge1']['p']:.4f}"}
        for pair in results["comparisons"]
    ]
    others = [
        {"System": system["name"]}
        | {
            title: "-" if (mean := system["measures"][name]["mean"]) is None else format(mean, form)
            for name, (title, form) in _OTHER_MEASURES.items()
            if any(other["measures"][name]["documents"] for other in systems)
        }
        for system in systems
    ]
    return [_heading(results), rouge, differences, others, *_notes(results), _method(results["settings"])]


def _interval(estimate: Mapping[str, float], form: str) -> str:
    return f"{estimate['mean']:{form}} [{estimate['low']:{form}}, {estimate['high']:{form}}]"


def _heading(results: Results) -> str:
    field = results["settings"]["weighted_by"]
    groups = ", ".join(f"{g['documents']} {name} as {g['weight']:.1%}" for name, g in results["groups"].items())
    return f"{results['documents']} documents of {results['data']}" + (
        f", weighted by {field}: {groups}" if field else ""
    )


def _notes(results: Results) -> list[str]:
    notes = []
    for system in results["systems"]:
        parts = [
            system["description"],
            *(f"In {count} of the documents: {text}" for text, count in system["warnings"].items()),
        ]
        if system["probed"]:
            measured = system["measures"]["sufficiency"]["documents"]
            parts.append(f"Of {system['probed']} documents probed, {measured} have a sufficiency, in nats per token.")
        if text := " ".join(filter(None, parts)):
            notes.append(f"{system['name']}: {text}")
    return notes


def _method(settings: Mapping[str, Any]) -> str:
    values = {**settings["options"], "step": settings["step"], **settings["decode"]}
    options = "".join(f", {name} {value}" for name, value in values.items() if value)
    options += ", first window only" * settings["first_window"]
    return (
        f"ROUGE is {settings['rouge']} by rouge-score {settings['rouge_score']}, lower case, with the "
        f"{settings['stemmer']} stemmer and no stop list. ROUGE-Lsum takes lines as sentences, and splits a text of "
        f"one line. In brackets: {settings['confidence']:.0%} bootstrap intervals, paired for differences. p: "
        f"two-sided paired randomization test, uncorrected. {settings['resamples']:,} resamples, "
        f"seed {settings['seed']}. evisum {settings['evisum']}, {settings['precision']}{options}."
    )
