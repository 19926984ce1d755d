"""Which spellings mean the same name, and which variant is the control."""

from collections.abc import Iterable, Mapping

from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config


def canonical(rows_by_spelling: Mapping[str, int], configured: Iterable[str]) -> dict[str, str]:
    """Each spelling's name. Those that differ in letter case take the config's, else the commonest.

    They stay apart only where the config itself names both.
    """
    own = list(configured)
    by_use = sorted(rows_by_spelling, key=lambda spelling: (rows_by_spelling[spelling], spelling))
    chosen = {name.casefold(): name for name in [*by_use, *own]}
    return {name: name if name in own else chosen[name.casefold()] for name in rows_by_spelling}


def configured_variants(settings: Experiment) -> list[str]:
    return list(settings.split or filter(None, [settings.control]))


def choose_control(
    config: Config, experiment: str, variants: Iterable[str], marked: str | None = None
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
