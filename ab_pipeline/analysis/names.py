"""Which spellings mean the same name, and which variant is the control."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.wording import listed


def canonical(rows_by_spelling: Mapping[str, int], configured: Iterable[str]) -> dict[str, str]:
    """Each spelling's name. Those that differ in letter case take the config's, else the commonest.

    They stay apart only where the config itself names both.
    """
    own = list(configured)
    by_use = sorted(rows_by_spelling, key=lambda spelling: (rows_by_spelling[spelling], spelling))
    chosen = {name.casefold(): name for name in [*by_use, *own]}
    return {name: name if name in own else chosen[name.casefold()] for name in rows_by_spelling}


def variant_names(
    config: Config, counts: Iterable[tuple[str, str, int]]
) -> dict[str, dict[str, str]]:
    """For each experiment, each spelling's variant. A count is (experiment, spelling, rows)."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for experiment, spelling, rows in counts:
        spellings[experiment][spelling] += rows
    return {
        name: canonical(rows_by_spelling, _configured_variants(config, name))
        for name, rows_by_spelling in spellings.items()
    }


def _configured_variants(config: Config, experiment: str) -> list[str]:
    settings = config.experiment(experiment)
    return settings.named_variants or list(filter(None, [settings.control]))


def choose_control(
    config: Config, experiment: str, variants: Collection[str], marked: str | None = None
) -> str | None:
    """The configured one, else the marked one, else the one named control. Never a guess."""
    names = {name.casefold(): name for name in variants} | {name: name for name in variants}
    configured = config.experiment(experiment).control
    if configured is not None:
        found = names.get(configured, names.get(configured.casefold()))
        # A default that does not fit this experiment says nothing about it.
        if found is not None or configured != config.defaults.control:
            return found
    return marked if marked is not None else names.get("control")


def require_default_control(config: Config, variants: Collection[str]) -> None:
    """A mistyped one would give way to the variant named control, and could flip every sign."""
    control = config.defaults.control
    if control and len(variants) and control.casefold() not in map(str.casefold, variants):
        raise UserError(
            f"there is no variant named '{control}'.{did_you_mean(control, variants)}",
            f"The variants are {listed(variants)}.",
            key="defaults.control",
        )


def require_metric(name: str, known: Collection[str], key: str) -> None:
    if name not in known:
        raise UserError(
            f"no metric is named '{name}'.{did_you_mean(name, known)}"
            f" The metrics are {listed(known)}.",
            key=key,
        )
