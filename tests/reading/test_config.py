import json
from datetime import date
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ab_pipeline.config.loading import load_config, parse_config
from ab_pipeline.config.schema import schema_text
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.quoting import identifier, literal
from tests.reading.helpers import CONNECTION

CLEAN = """\
sources:
  assignments:
    path: a.csv
    columns: {user_id: uid}
  events:
    - path: [e.csv, f.csv]
      date_order: day_first
metrics:
  bought: {type: conversion, event: achète, within: 7d, where: {device: [ios, web], n: {above: 1}}}
  spend: {type: mean, event: [buy, renew], value: amount, cap: p99}
defaults: {split: equal}
experiments:
  found:
  café:
    control: "old"
    end: 2026-03-14
    margin: 1%
    split: {old: 90%, new: 10%}
    guardrails: {spend: 0.05}
    segments: country
"""
FORMS = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "trailing spaces and blank lines": CLEAN.replace("\n", "  \n\n"),
    "no-break spaces": CLEAN.replace(": ", ":\xa0").replace("  ", "\xa0\xa0"),
    "curly quotes": CLEAN.replace('"old"', "“old”"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "document marker and comments": "---\n# a note\n" + CLEAN.replace("7d,", "7d, # why\n   "),
    "empty values": CLEAN + "    start:\n    description: null\nas_of: ~\nsyntheses:\n",
    "JSON": json.dumps(yaml.safe_load(CLEAN), default=str),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_of_the_config_reads_like_the_clean_one(tmp_path, content):
    (tmp_path / "ab.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    config = load_config(tmp_path)
    assert config.model_dump() == parse_config(CLEAN).model_dump()
    assert (config.folder, config.experiment("café").end) == (tmp_path, date(2026, 3, 14))


@pytest.mark.parametrize("name", ["on", "NO", "010", "1.10", "null", "1e3", "12:30", "2026-03-01"])
def test_names_stay_text(name):
    config = parse_config(CLEAN + f"  {name}:\n    control: {name}\n")
    assert config.experiments[name].control == name


def test_an_alias_can_be_merged_and_overridden():
    config = parse_config(CLEAN + "  a: &a {control: x, alpha: 1%}\n  b: {<<: *a, control: y}\n")
    assert (config.experiment("b").control, config.experiment("b").alpha) == ("y", 0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    margin:", "    margn:", "line 17: experiments.café.margn: .* Did you mean 'margin'"),
        ("path: a.csv", "pth: a.csv", "line 3: sources.assignments.pth: .* Did you mean 'path'"),
        ("    margin: 1%", "    margn:", "line 17: .*Did you mean 'margin'"),
        ("{spend: 0.05}", "{spend: }", "line 19: .*guardrails.spend: it has no value"),
        ("new: 10%", "new: ", "line 18: .*split.new: it has no value"),
        ("[ios, web]", "", "line 9: .*where.device: "),
        ("{above: 1}", "{above: }", "line 9: .*where.n: say what the column must hold"),
        ("{split: equal}", "{planned_users: 40,000}", "line 11: '000' .*with no comma"),
        ("{split: equal}", "{planned_users: 40.000}", "line 11: .*no separators"),
        ("split: equal", "economics: {spend: {value: 1, users: 5.000}}", "line 11: .*separators"),
        ("{above:", "{abov:", "line 9: .* Did you mean 'above'"),
        ("    margin: 1%", "    end: 2026-03-15", "line 17: `end` is already set on line 16"),
        ("    margin: 1%", "    timezone: UTC", "line 17: .*belongs at the top level"),
        ("type: mean, ", "", "line 10: metrics.spend: `type` is missing"),
        ("type: mean", "type:mean", "line 10: .*space after the colon"),
        ("within: 7d", "within:7d", "line 9: 'within:7d' is not a `key: value` pair"),
        ("[buy, renew]", "buy, renew", "line 10: 'renew' is not a `key: value` pair"),
        ("type: mean", "type: avg", "line 10: metrics.spend.type: 'avg' .*'conversion'"),
        ("2026-03-14", "14/03/2026", "line 16: experiments.café.end: .*year first"),
        ("margin: 1%", "margin: some%", "line 17: .*write a number"),
        ("{spend: 0.05}", "{spent: 0.05}", "line 14: experiments.café: .*Did you mean 'spend'"),
        ("day_first", "dmy", "line 7: sources.events.date_order: .*'day_first'"),
        ("    margin", "\tmargin", "line 17: .*spaces, not tabs"),
        ("path: a.csv", "path: *.csv", "line 3: .*in quotes"),
        ("path: a.csv", r'path: "C:\Users\a.csv"', "line 3: .*paths with /"),
        ("f.csv]", "f.csv", "line 7: .*starts on line 6"),
        ("a.csv", "a\x07.csv", "line 3: .*control character"),
        (CLEAN, "", "line 1: `sources` is missing"),
        (CLEAN, "- a", "line 1: write a block"),
    ],
)
def test_a_mistake_names_its_line_key_and_fix(old, new, message):
    with pytest.raises(UserError, match=f"^ab.yaml, {message}"):
        parse_config(CLEAN.replace(old, new))


def _laughs():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["k0: &k0 [x]", *levels])


@pytest.mark.parametrize(
    "text", [_laughs(), "a: &a [*a]", "a: " + "[" * 100_000, "#" * 6_000_000], ids=range(4)
)
def test_a_config_past_a_limit_is_refused(tmp_path, text):
    (tmp_path / "ab.yaml").write_text(text)
    with pytest.raises(UserError, match="past the limit"):
        load_config(tmp_path)


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(UserError, match="ab-pipeline init"):
        load_config(tmp_path)


@settings(max_examples=200)
@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text(":-[]{}&*!#'\" \n\ta1%", max_size=4))
def test_no_slip_of_the_keyboard_gives_a_traceback(start, length, typed):
    try:
        config = parse_config(CLEAN[:start] + typed + CLEAN[start + length :])
    except UserError as error:
        assert str(error).startswith("ab.yaml, line ")
    else:
        assert config.sources.assignments


EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/ab.yaml"))


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(schema_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    return lambda text: validator.is_valid(
        json.loads(json.dumps(yaml.safe_load(text), default=str))
    )


def test_the_schema_accepts_the_short_forms_and_the_examples(editor):
    texts = [CLEAN, FORMS["empty values"], *(path.read_text("utf-8") for path in EXAMPLES)]
    assert [text for text in texts if not editor(text)] == []


def test_a_trigger_and_a_decision_may_be_bare_names(editor):
    text = CLEAN + "    trigger: [cart, basket]\n    decision: new\n"
    settings = parse_config(text).experiment("café")
    assert (settings.trigger.event, settings.decision.shipped) == (("cart", "basket"), "new")
    assert editor(text)


@pytest.mark.parametrize(
    ("old", "new"), [("margin", "margn"), ("type: mean", "type: avg"), ("path: a.csv", "sheet: a")]
)
def test_the_schema_flags_a_mistake(editor, old, new):
    assert not editor(CLEAN.replace(old, new))


@given(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text()
)
def test_a_quoted_value_comes_back_as_it_was(value):
    assert CONNECTION.sql(f"select {literal(value)}").fetchall() == [(value,)]


def test_a_quoted_name_stays_a_name():
    name = 'a" from b; --'
    assert CONNECTION.sql(f"select 1 as {identifier(name)}").columns == [name]
