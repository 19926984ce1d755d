"""The calibration page's error rates: `python -m benchmarks.calibration [PART ...]`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from zlib import crc32

from benchmarks.calibration import designs, growthbook, looks
from benchmarks.calibration.measure import error_rates, one_look_verdict_rate
from benchmarks.calibration.scenarios import FIXED_SAMPLE, MORE_BUYERS, SKEWED, TYPES

TESTS, TESTS_OF_A_RERUN = 2000, 10_000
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


def skew():
    header("scenario", "users", "method", "A/A rejected", "difference covered", "lift covered")
    small_control = replace(SKEWED, name="heavy-tailed revenue at 10/90", treated_share=0.9)
    for scenario in SKEWED, small_control:
        name, users = scenario.name, f"{scenario.users:,}"
        null, lifted = (error_rates(scenario, TESTS, x, seed_of(name, x)) for x in (0, TRUE_LIFT))
        for method, rate in null.rejects.items():
            covered = 1 - lifted.loc[method, ["misses", "lift_misses"]]
            row(name, users, method, *(f"{share:.1%}" for share in (rate, *covered)))
    rate = one_look_verdict_rate(SKEWED, TESTS, seed_of(SKEWED.name))
    row(SKEWED.name, f"{SKEWED.users:,}", "the verdict's one look", f"{rate:.1%}", "", "")


def cuped():
    header("metric", "variance left", "`cuped` covers", "`sequential` covers on all days")
    shop = replace(growthbook.SHOP, users=1000, metrics=(*growthbook.SHOP.metrics, "ratio"))
    for metric, found in looks.adjusted_coverage(shop, TESTS, seed_of("cuped")).iterrows():
        row(metric, f"{found.left:.2f}", f"{found.cuped:.1%}", f"{found.sequential:.1%}")


def types():
    one_look(TYPES)
    name, users = MORE_BUYERS.name, f"{MORE_BUYERS.users:,}"
    for method, rate in error_rates(MORE_BUYERS, TESTS, 0.3, seed_of(name)).rejects.items():
        row(name, users, method, f"{rate:.1%}", "", "")


def daily():
    header("scenario", "primary metric", "false verdicts")
    for shop in looks.SHOPS:
        for metric, rate in looks.false_verdicts(shop, TESTS // 2, seed_of(shop.name)).items():
            row(shop.name, metric, f"{rate:.1%}")


def hourly():
    header("scenario", "a look every day", "a look every hour")
    for shop in looks.SHOPS[0], looks.SHOPS[3]:
        shop = replace(
            shop, metrics=("count",), users=500, days=35, settings=shop.settings | {"cuped": False}
        )
        rates = looks.hourly_false_verdicts(shop, TESTS // 2, seed_of(shop.name, "hourly"))
        row(shop.name, *(f"{rate:.1%}" for rate in rates))


def power():
    header("declared", "winners shipped", "mean day")
    for name, (share, day) in looks.winners_found(TESTS, seed_of("power")).items():
        row(name, f"{share:.1%}", f"{day:.1f}")
    header("question", "users", "duration", "stated", "shipped")
    for question in (
        {"baseline": 0.3, "lift": 0.25, "daily_users": 200},
        {"baseline": 0.2, "lift": 0.35, "daily_users": 50, "power": 0.9},
    ):
        users, duration, *rates = looks.planned_power(TESTS, seed_of(question), **question)
        row(str(question), f"{users:,}", duration, *(f"{rate:.1%}" for rate in rates))


def outlook():
    header("tests with `days_left`", "verdict within it", "verdict where none was likely")
    tests, *rates = looks.days_left(TESTS // 3, seed_of("outlook"))
    row(f"{tests}", *(f"{rate:.0%}" for rate in rates))


def beside_growthbook():
    header("metric", "users needed, as a share of theirs", "mean days", "theirs", "power")
    for metric, share, ours, theirs, found in growthbook.comparison(TESTS // 2, seed_of("shop")):
        row(metric, f"{share:.2f}", f"{ours:.1f}", f"{theirs:.1f}", str(found.round(2).to_dict()))


def asos():
    days = growthbook.asos(Path(os.environ["AB_PIPELINE_DATA"]) / "asos/checkpoints.parquet")
    decided = days[["ours", "theirs"]].notna()
    header("decided by", "comparisons", "mean day", "theirs")
    for name, own in days.groupby([decided.ours, decided.theirs]):
        row(str(name), f"{len(own)}", *(f"{own[r].fillna(own.days).mean():.1f}" for r in decided))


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
    "skew": skew,
    "cuped": cuped,
    "types": types,
    "daily": daily,
    "hourly": hourly,
    "power": power,
    "outlook": outlook,
    "growthbook": beside_growthbook,
    "asos": asos,
    "designs": units_and_ramps,
    "units": forgotten_units,
}
for part in sys.argv[1:] or PARTS:
    PARTS[part]()
