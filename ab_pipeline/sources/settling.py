"""Decides whether 01/02/2026 is in January, and whether 1,234 is over a thousand.

The setting decides; without it, the column's other values in the same file, then in the block's
other files, and last the file's other numbers. It is decided anew at each run, from stored hints,
so a new file can settle an old one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError
from ab_pipeline.sources.facts import Facts, ReadFile
from ab_pipeline.sources.formats.rows import at_line
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.sources.values.arrays import Hint

_PROOFS = frozenset({Hint.PROVES_USUAL.name, Hint.PROVES_OTHER.name})


@dataclass(frozen=True)
class Convention:
    key: str
    usual: str
    other: str
    question: str

    def doubt(self, column: str, example: str) -> str:
        return (
            f"the column '{column}' holds '{example}', and {self.question}. Beside the source's "
            f"`path`, add `{self.key}: {self.usual}` or `{self.key}: {self.other}`."
        )


_DATES = Convention(
    "date_order",
    "day_first",
    "month_first",
    "it is not clear whether the day or the month comes first",
)
_NUMBERS = Convention(
    "decimal", "point", "comma", "it is not clear whether that has decimals or thousands"
)
CONVENTIONS = {"timestamp": _DATES, "number": _NUMBERS, "count": _NUMBERS}


class AmbiguityError(UserError):
    """Carries the setting that would settle it, so that `init` can ask."""

    def __init__(self, message: str, convention: Convention) -> None:
        super().__init__(message)
        self.convention = convention


def second_readings(files: Sequence[ReadFile], plan: Plan, block: Source) -> dict[str, set[str]]:
    """For each output column, the keys of the files that are read month first or with a comma."""
    chosen = {}
    for wanted in plan.wanted:
        hinted = [file for file in files if wanted.alias in file.facts.hints]
        shared = {
            family: _proofs(
                f.facts.hints[wanted.alias] for f in hinted if _family(f.facts, wanted) == family
            )
            for family in {_family(file.facts, wanted) for file in hinted}
        }
        chosen[wanted.alias] = {
            file.file.key
            for file in hinted
            if _takes_other(file, wanted, block, shared[_family(file.facts, wanted)])
        }
    return chosen


def _family(facts: Facts, wanted: Wanted) -> bool:
    """Numbers between semicolons say nothing about those between commas."""
    return wanted.kind != "timestamp" and facts.style == "semicolons"


def _proofs(hints: Iterable[Iterable[str]]) -> set[str]:
    return {hint for given in hints for hint in given if hint in _PROOFS}


def _takes_other(file: ReadFile, wanted: Wanted, block: Source, shared: set[str]) -> bool:
    convention, hints = CONVENTIONS[wanted.kind], file.facts.hints[wanted.alias]
    doubtful = hints.get(Hint.EITHER.name) or hints.get(Hint.LIKELY_USUAL.name)
    if not doubtful:
        return False
    own = _proofs([hints])
    if setting := getattr(block, convention.key):
        contrary = (Hint.PROVES_USUAL if setting == convention.other else Hint.PROVES_OTHER).name
        if own == {contrary}:
            line, cell = hints[contrary]
            raise UserError(
                f"{at_line(file.file.name, line)}: the column '{wanted.name}' holds '{cell}', "
                f"which does not fit `{convention.key}: {setting}`. Change the setting."
            )
        return bool(setting == convention.other)
    beside = [
        h for alias, h in file.facts.hints.items() if "timestamp" not in (alias, wanted.alias)
    ]
    is_likely_usual = Hint.EITHER.name not in hints and file.facts.style != "semicolons"
    proofs = own or (shared if len(shared) == 1 else set()) or _proofs(beside)
    if len(proofs) == 1:
        return Hint.PROVES_OTHER.name in proofs
    if is_likely_usual and not own:
        return False
    raise _ambiguity(file, wanted, doubtful)


def _ambiguity(file: ReadFile, wanted: Wanted, doubtful: tuple[int, str]) -> AmbiguityError:
    convention, hints = CONVENTIONS[wanted.kind], file.facts.hints[wanted.alias]
    message = (
        f"{at_line(file.file.name, doubtful[0])}: {convention.doubt(wanted.name, doubtful[1])}"
    )
    if hints.keys() >= _PROOFS:
        usual, other = (hints[hint.name][1] for hint in (Hint.PROVES_USUAL, Hint.PROVES_OTHER))
        message += f" The file has both kinds, as in '{usual}' and '{other}'."
    return AmbiguityError(message, convention)
