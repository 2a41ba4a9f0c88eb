"""EASE's Table 3: summaries from the model's own evidence, from its three best sentences, the first and random ones.

python -m experiments.ease_table3 FOLDER/validation.jsonl --model WORKDIR [--model WORKDIR]
"""

import sys
from collections.abc import Iterator, Sequence

from evisum_core.errors import run_command
from experiments.ease_trials import RANKINGS, Setup, read_setup, trial_parser
from experiments.tables import print_table

# Each is a ranking, and a count of sentences in place of the budget π.
_EVIDENCE = {f"{ranking}-{count or 'pi'}": (ranking, count) for count in (None, 3) for ranking in RANKINGS}


def table_rows(setup: Setup, evidence: Sequence[str]) -> Iterator[dict[str, str]]:
    for workdir in setup.manifests:
        trials = setup.trials(workdir)
        for name in evidence:
            (ranking, count), budget = _EVIDENCE[name], trials.rule.budget
            outcome = trials(ranking, budget, count)
            yield {"Model": str(workdir), "π": f"{budget:g}", "Evidence": name} | outcome.cells()


def main(argv: Sequence[str] | None = None) -> int:
    parser = trial_parser(__doc__)
    parser.add_argument("--evidence", nargs="+", choices=_EVIDENCE, default=list(_EVIDENCE), help="default: all")
    arguments, rest = parser.parse_known_args(argv)

    def command() -> int:
        print_table(table_rows(read_setup(parser, arguments, rest), arguments.evidence))
        return 0

    return run_command(command)


if __name__ == "__main__":
    sys.exit(main())
