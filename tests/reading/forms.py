"""One table, saved in each of the ways that people and programs save tables."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st


def text(table, separator=",", cell=str, header=str, end="\n", **options):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end, **options)
    writer.writerow(map(header, table))
    for row in zip(*table.values(), strict=True):
        writer.writerow("" if value is None else cell(value) for value in row)
    return out.getvalue()


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def json_lines(rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(table), out, **options)
    return out.getvalue()


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def grid(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/data", content)
        archive.writestr("__MACOSX/._data", "")
    return out.getvalue()


def _only(kind, spell):
    return lambda value: spell(value) if type(value) is kind else str(value)


def _times(spell):
    return lambda table: text(table, cell=_only(datetime, spell))


def _epoch(per_second):
    return _times(lambda at: round(at.replace(tzinfo=UTC).timestamp()) * per_second)


def _european(value):
    return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))


def _nested(row):
    own = list(row)[:2]
    inner = {name: value for name, value in row.items() if name not in own and name not in _TOP}
    return {name: row[name] for name in row if name not in inner} | {"properties": inner}


def _with_lines(table, change):
    return "\n".join(change(text(table).splitlines())) + "\n"


def _totals(table):
    sums = [sum(filter(None, v)) if type(v[0]) is float else None for v in table.values()]
    return ["Total", *sums[1:]]


def _as_text(row):
    return ",".join("" if cell is None else str(cell) for cell in row)


_TOP = ("timestamp", "metric", "conversions", "is_control")
_INDIA = timezone(timedelta(hours=5, minutes=30))

FORMS = {
    "tabs": lambda t: text(t, "\t"),
    "pipes": lambda t: text(t, "|"),
    "semicolons and decimal commas": lambda t: text(t, ";", _only(float, _european)),
    "dollars and thousands": lambda t: text(t, cell=_only(float, "${:,.2f}".format)),
    "sep line": lambda t: "sep=;\n" + text(t, ";"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "space before quotes": lambda t: text(t, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "BOM": lambda t: text(t).encode("utf-8-sig"),
    "UTF-16": lambda t: text(t, "\t", end="\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda t: text(t).encode("utf-16-be"),
    "Windows-1252": lambda t: text(t).encode("cp1252"),
    "CRLF": lambda t: text(t, end="\r\n"),
    "CR": lambda t: text(t, end="\r"),
    "mixed line ends": lambda t: text(t).replace("\n", "\r\n", 3),
    "no last line end": lambda t: text(t).rstrip(),
    "title": lambda t: 'Export of "tests\nExperiment,all\n\n' + text(t),
    "blank rows": lambda t: _with_lines(
        t, lambda x: ["", x[0], "", *x[1:3], ",,,", "  ", *x[3:], ""]
    ),
    "totals footer": lambda t: text(t) + "\n" + _as_text(_totals(t)) + "\n",
    "short footer": lambda t: text(t) + "Grand Total: 40\n",
    "repeated header": lambda t: _with_lines(t, lambda x: [*x[:3], x[0], *x[3:]]),
    "separator after rows": lambda t: _with_lines(t, lambda x: [x[0], *(r + "," for r in x[1:])]),
    "separator after all lines": lambda t: text(t, end=",\n"),
    "header case and spaces": lambda t: text(t, header=lambda h: f" {h.replace('_', ' ').title()}"),
    "stray spaces": lambda t: text(t, cell=lambda value: f" {value}\xa0"),
    "yes and no": lambda t: text(t, cell=_only(bool, lambda flag: "yes" if flag else "no")),
    "TRUE and FALSE": lambda t: text(t, cell=_only(bool, lambda flag: str(flag).upper())),
    "columns reversed": lambda t: text(dict(reversed(t.items()))),
    "notes over two lines": lambda t: text({"note": ['a,\n"b"'] * len(records(t)), **t}),
    "ISO with Z": _times(lambda at: at.isoformat() + "Z"),
    "ISO with offset": _times(lambda at: at.replace(tzinfo=UTC).astimezone(_INDIA).isoformat()),
    "day first": _times("{:%d/%m/%Y %H:%M:%S}".format),
    "month first with AM and PM": _times("{:%m/%d/%Y %I:%M:%S %p}".format),
    "epoch seconds": _epoch(1),
    "epoch milliseconds": _epoch(10**3),
    "epoch microseconds": _epoch(10**6),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "xz": lambda t: lzma.compress(text(t).encode()),
    "zstd": lambda t: pa.compress(text(t).encode(), "zstd", asbytes=True),
    "zip": lambda t: zipped(text(t)),
    "JSON Lines": lambda t: json_lines(records(t)),
    "JSON Lines in gzip": lambda t: gzip.compress(json_lines(records(t)).encode()),
    "JSON Lines with nested properties": lambda t: json_lines(map(_nested, records(t))),
    "JSON array": lambda t: json.dumps(records(t), default=str),
    "JSON array, indented, in UTF-16": lambda t: json.dumps(
        records(t), default=str, indent=2
    ).encode("utf-16"),
    "JSON answer of an API": lambda t: json.dumps({"next": None, "data": records(t)}, default=str),
    "Parquet": parquet,
    "Parquet without statistics": lambda t: parquet(
        t, write_statistics=False, use_dictionary=False
    ),
    "Parquet with structs": lambda t: parquet(pa.Table.from_pylist(list(map(_nested, records(t))))),
    "Parquet in gzip": lambda t: gzip.compress(parquet(t)),
    "xlsx": lambda t: workbook(grid(t)),
    "xlsx in zip": lambda t: zipped(workbook(grid(t))),
    "xlsx with notes, title and totals": lambda t: workbook(
        [["Read me"], ["Exported for the review"]], [[], ["Report"], [], *grid(t), [], _totals(t)]
    ),
}


def _shop(users=40):
    ids = [f"{index:03}" for index in range(users)]
    times = [datetime(2026, 3, 1, 0, 5) + timedelta(hours=11 * index) for index in range(users)]
    return {
        "assignments": {
            "user_id": ids,
            "experiment": ["café"] * users,
            "variant": ["control", "new"] * (users // 2),
            "timestamp": times,
            "bought": [index % 3 == 0 for index in range(users)],
        },
        "events": {
            "user_id": ids,
            "event": ["purchase", "vue détaillée", "purchase", "purchase"] * (users // 4),
            "timestamp": [at + timedelta(hours=(-1, 2, 3)[i % 3]) for i, at in enumerate(times)],
            "amount": [None if i % 4 == 1 else 1234.5 + 250.25 * i for i in range(users)],
        },
        "users": {
            "user_id": ids,
            "country": ["NA", "España", "Österreich", "NA", None] * (users // 5),
            "spend": [7.5 * index for index in range(users)],
        },
        "summaries": {
            "experiment": ["058875", "058875", "année", "année"],
            "variant": ["old", "new"] * 2,
            "users": [12000.0, 12500.0, 800.0, 790.0],
            "conversions": [1200.0, 1400.0, 40.0, 55.0],
            "is_control": [True, False] * 2,
        },
    }


SHOP = _shop()
FORMATS = [
    "tabs",
    "CRLF",
    "gzip",
    "JSON Lines",
    "JSON array",
    "Parquet",
    "xlsx",
    "epoch milliseconds",
]


def scattered(data, names, rows):
    """The rows in any order, in up to four files of any format."""
    parts = {}
    for row in data.draw(st.permutations(rows)):
        parts.setdefault(data.draw(st.integers(0, 3)), []).append(row)
    files = {}
    for number, part in parts.items():
        # The extra column keeps two files from being identical, in which case one would load.
        table = dict(zip(names, map(list, zip(*part, strict=True)), strict=True))
        table[f"part {number}"] = [1] * len(part)
        files[str(number)] = FORMS[data.draw(st.sampled_from(FORMATS))](table)
    return files
