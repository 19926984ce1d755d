"""The error rates in docs/calibration.md: `python -m benchmarks.calibration [PART ...]`."""

import sys
from zlib import crc32

from benchmarks.calibration import designs
from benchmarks.calibration.measure import daily_looks, error_rates, one_look_verdict_rate
from benchmarks.calibration.scenarios import DAILY, FIXED_SAMPLE, MORE_BUYERS, SKEWED, TYPES

TESTS, TESTS_OF_A_RERUN, TESTS_OF_POWER = 2000, 10_000, 400
TRUE_LIFT = 0.1


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def seed_of(*names):
    return crc32(repr(names).encode())


def cells(scenario, lift, columns):
    """Each method's rates as text. Fresh tests decide a cell outside its band, and mark it."""
    rates = error_rates(scenario, TESTS, lift, seed_of(scenario.name, lift))
    is_outside = (rates[columns] > 0.06) | (rates[columns] < 0.04) & (not scenario.is_hard)
    if is_outside.any(axis=None):
        fresh = error_rates(scenario, TESTS_OF_A_RERUN, lift, seed_of(scenario.name, lift, "again"))
        rates[columns] = rates[columns].mask(is_outside, fresh[columns])
    shown = (1 - rates[columns] if lift else rates[columns]).map("{:.1%}".format)
    return (shown + is_outside.map(lambda marked: " †" * marked)).join(rates.declines)


def one_look(scenarios):
    header("scenario", "users", "method", "A/A rejected", "difference covered", "lift covered")
    for scenario in scenarios:
        null = cells(scenario, 0, ["rejects"])
        effect = None if scenario.is_hard else cells(scenario, TRUE_LIFT, ["misses", "lift_misses"])
        for method, found in null.iterrows():
            declined = f" (declines {found.declines:.0%})" if found.declines > 0.005 else ""
            covered = ["", ""] if effect is None else effect.loc[method, ["misses", "lift_misses"]]
            row(scenario.name, f"{scenario.users:,}", method, found.rejects + declined, *covered)


def fixed_sample():
    one_look(FIXED_SAMPLE)
    name, users = SKEWED.name, f"{SKEWED.users:,}"
    for method, rate in error_rates(SKEWED, TESTS, 0, seed_of(name)).rejects.items():
        row(name, users, method, f"{rate:.1%}", "", "")
    rate = one_look_verdict_rate(SKEWED, TESTS, seed_of(name))
    row(name, users, "the verdict's test", f"{rate:.1%}", "", "")


def types():
    one_look(TYPES)
    name, users = MORE_BUYERS.name, f"{MORE_BUYERS.users:,}"
    for method, rate in error_rates(MORE_BUYERS, TESTS, 0.3, seed_of(name)).rejects.items():
        row(name, users, method, f"{rate:.1%}", "", "")


def daily():
    header("scenario", "true lift", "tests", "verdict", "median day", "daily t-test")
    runs = [(scenario, 0, TESTS) for scenario in DAILY]
    runs += [(scenario, lift, TESTS_OF_POWER) for scenario in DAILY[:2] for lift in (0.6, 1.0)]
    for scenario, lift, tests in runs:
        first = daily_looks(scenario, tests, lift, seed_of(scenario.name, lift, "daily"))
        verdict, t_test = (f"{share:.1%}" for share in first.notna().mean())
        day = f"{first.verdict.median():.0f}" if lift else ""
        row(scenario.name, f"{lift:+.0%}" if lift else "none", f"{tests:,}", verdict, day, t_test)


def units_and_ramps():
    header("design", "metric", "method", "A/A rejected", "lift covered")
    for design in designs.DESIGNS:
        rates = designs.error_rates(design, TESTS, seed_of(design.name))
        for (metric, method), rate in rates.drop(designs.LIFTED).items():
            missed = rates.get((designs.LIFTED[0], method)) if metric == "conversion" else None
            row(
                design.name,
                metric,
                method,
                f"{rate:.1%}",
                "" if missed is None else f"{1 - missed:.1%}",
            )


def forgotten_units():
    header("randomised", "check fails", "false verdicts")
    for design in designs.UNNAMED:
        row(
            design.name,
            *(f"{rate:.1%}" for rate in designs.unnamed_rates(design, 500, seed_of(design.name))),
        )


PARTS = {
    "fixed": fixed_sample,
    "types": types,
    "daily": daily,
    "designs": units_and_ramps,
    "units": forgotten_units,
}
for part in sys.argv[1:] or PARTS:
    PARTS[part]()
