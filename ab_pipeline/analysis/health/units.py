"""Checks that the variance is taken over what was really randomised."""

import pandas as pd

from ab_pipeline.analysis.health.evidence import FAILS_BELOW, Evidence, findings
from ab_pipeline.sources.columns import is_id
from ab_pipeline.wording import counted, p_value

MOST_WITHOUT_UNIT = 0.05
MOST_IN_MIXED_UNITS = 0.5


def randomisation_unit(evidence: Evidence) -> pd.DataFrame:
    """`unit` is set where whole accounts, shops or regions were randomised, and only there."""
    columns = evidence.unit_candidates
    rows = {
        name: (name, True, 1.0, "No other column looks like what was randomised.")
        for name in columns["experiment"].unique()
    }
    rows |= {row[0]: row for row in _named_units(evidence)}
    suspects = columns[columns["is_pure"] & (columns["alike_p_value"] < FAILS_BELOW)]
    # Of an account and its teams, the account was randomised. Its size has strays, and its id none.
    suspects = suspects.assign(
        strays=(suspects["crossings"] / suspects["expected"]).round(2),
        has_other_name=[not is_id(name) for name in suspects["column"]],
    ).sort_values(["strays", "labels", "has_other_name"], kind="stable")
    for row in suspects.drop_duplicates("experiment").itertuples():
        if rows[row.experiment][1]:
            detail = (
                f"Users with one {row.column} {'almost ' * (row.crossings > 0)}always have the"
                " same variant, and are alike in the primary metric"
                f" ({p_value(row.alike_p_value)}). So it seems that {row.column} was randomised,"
                f" and the intervals are too narrow. Set `unit: {row.column}`. If the variant"
                " itself sets that column, write `accept: [randomisation_unit]`."
            )
            rows[row.experiment] = (row.experiment, False, row.alike_p_value, detail)
    return findings(rows.values())


def _named_units(evidence: Evidence) -> list[tuple[str, bool, float, str]]:
    named = {n: unit for n in evidence.logged if (unit := evidence.config.experiment(n).unit)}
    if not named:
        return []
    users = evidence.populations.groupby("experiment")[["analysed", "multiple_variants"]].sum()
    units = evidence.unit_entries.groupby("experiment")[["units", "users_without_unit"]].sum()
    counts = users.join(units).fillna(0).astype(float)
    rows = []
    for name, unit in sorted(named.items()):
        analysed, mixed, count, lone = counts.loc[name]
        if mixed > MOST_IN_MIXED_UNITS * (analysed + mixed):
            detail = (
                f"{mixed / (analysed + mixed):.0%} of the users are left out, because they or"
                f" others with their {unit} saw several variants. Check that `unit` is what was"
                " randomised."
            )
        elif lone > MOST_WITHOUT_UNIT * analysed:
            detail = (
                f"{counted(lone, 'user')} ({lone / analysed:.0%}) have no {unit}, so it is not"
                " known with whom they were randomised. Fill the column in. If each was randomised"
                " alone, write `accept: [randomisation_unit]`."
            )
        else:
            detail = f"The variance is taken over {counted(count, 'unit')} of {unit}."
            detail += f" Users with no {unit} are a unit each: {lone:,.0f}." * bool(lone)
            rows.append((name, True, 1.0, detail))
            continue
        rows.append((name, False, 0.0, detail))
    return rows
