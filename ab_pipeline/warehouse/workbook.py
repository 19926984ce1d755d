"""Tables as an Excel workbook.

XlsxWriter lays out the sheets and their headers. It takes 40 µs for a row, so DuckDB writes the XML
of the rows, which is then put into each sheet.
"""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from ab_pipeline.tables.schema import Column, Table
from ab_pipeline.warehouse.database import Connection
from ab_pipeline.warehouse.quoting import identifier

SHEET_ROWS, CELL_CHARACTERS = 1_048_575, 32_767
"""Excel's limits. One more row is the header."""

_DATES = {"DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}
_LIFT = "0.00%"
_WIDEST_COLUMN = 70

# Each cell's macro gives what follows `<c r="A1"`. Text is never taken for a formula.
_MACROS = rf"""
-- XML cannot hold control characters, so Excel writes them as _x001B_.
create temp macro spelt_out(text) as array_to_string([
    if(c < ' ' and c not in (chr(9), chr(10)) or unicode(c) in (65534, 65535),
        printf('_x%04X_', unicode(c)), c)
    for c in string_split(regexp_replace(text, '_(x[0-9a-fA-F]{{4}})', '_x005F_\1', 'g'), '')
], '');
create temp macro escaped(text) as
    if(regexp_matches(text, '[\x00-\x1f\x{{fffe}}\x{{ffff}}]|_x'), spelt_out(text), text)
    .replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;');
create temp macro text_cell(text) as ' t="inlineStr"><is><t xml:space="preserve">'
    || escaped(left(text, {CELL_CHARACTERS})) || '</t></is></c>';
create temp macro flag_cell(flag) as ' t="b"><v>' || flag::int || '</v></c>';
create temp macro number_cell(number) as
    if(not isfinite(number), ' t="e"><v>#NUM!</v></c>', '><v>' || number || '</v></c>');
-- Excel counts days from 1900, and takes that for a leap year.
create temp macro date_cell(moment) as
    number_cell(epoch_us(moment) / 86400e6 + if(moment < date '1900-03-01', 25568, 25569));
"""
_CELLS = {"VARCHAR": "text_cell", "BOOLEAN": "flag_cell"} | dict.fromkeys(_DATES, "date_cell")


def write_workbook(connection: Connection, tables: Sequence[Table], path: Path) -> list[str]:
    """Gives what to tell the user."""
    connection.execute(_MACROS)
    book = xlsxwriter.Workbook(without_rows := BytesIO(), {"in_memory": True})
    formats = {shown: book.add_format({"num_format": shown}) for shown in (_LIFT, *_DATES.values())}
    sheets = {
        f"xl/worksheets/sheet{number}.xml": _Sheet(connection, book, table, formats)
        for number, table in enumerate(tables, 1)
    }
    book.close()
    with (
        ZipFile(without_rows) as parts,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=2) as whole,
        TemporaryDirectory() as scratch,
    ):
        for name in parts.namelist():
            if name not in sheets:
                whole.writestr(name, parts.read(name))
                continue
            # By way of a file, whose size tells ZipFile whether it needs the 64-bit format.
            with (file := Path(scratch, "sheet")).open("w", encoding="utf-8", newline="") as xml:
                xml.writelines(sheets[name].with_rows(parts.read(name).decode()))
            whole.write(file, name)
    return [
        f"A cell holds {CELL_CHARACTERS:,} characters, so longer text in {sheet.table.name} was"
        " cut. CSV files keep all of it."
        for sheet in sheets.values()
        if sheet.is_cut
    ]


class _Sheet:
    def __init__(
        self, connection: Connection, book: Any, table: Table, formats: dict[str, Any]
    ) -> None:
        self.table, self._connection = table, connection
        lengths = [
            f"max(length({identifier(c.name)}))" if c.type == "VARCHAR" else "0"
            for c in table.columns
        ]
        sizes = f"select count(*), {', '.join(lengths)} from {identifier(table.name)}"
        count, *longest = connection.execute(sizes).fetchall()[0]
        self.is_cut = any((length or 0) > CELL_CHARACTERS for length in longest)
        self._range = f"A1:{xl_col_to_name(len(longest) - 1)}{count + 1}"
        self._formats = [formats.get(_shown(column)) for column in table.columns]
        sheet, bold = book.add_worksheet(table.name), book.add_format({"bold": True})
        for place, column in enumerate(table.columns):
            width = max(len(column.name), len(_shown(column)), longest[place] or 0, 10) + 3
            sheet.set_column(place, place, min(width, _WIDEST_COLUMN), self._formats[place])
            # XlsxWriter takes text between these tags for its own XML, and does not escape it.
            if (name := column.name).startswith("<r>") and name.endswith("</r>"):
                sheet.write_rich_string(0, place, name[0], name[1], name[2:], bold)
            else:
                sheet.write_string(0, place, name, bold)
            if column.comment:
                sheet.write_comment(0, place, column.comment, {"x_scale": 2.5})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(self._range)

    def with_rows(self, xml: str) -> Iterator[str]:
        """The book must be closed, since that numbers the formats."""
        header, end, rest = xml.partition("</sheetData>")
        yield re.sub('<dimension ref=".*?"', f'<dimension ref="{self._range}"', header, count=1)
        names, cells = [], []
        for place, column in enumerate(self.table.columns):
            names.append(f"{identifier(column.name)} as cell_{place}")
            style = f' s="{shown.xf_index}"' if (shown := self._formats[place]) else ""
            value = f"{_CELLS.get(column.type, 'number_cell')}(cell_{place})"
            cells.append(f"""'<c r="{xl_col_to_name(place)}' || line || '"{style}' || {value}""")
        # A NULL makes its cell's XML NULL, which concat() skips.
        rows = self._connection.execute(
            f"""select concat('<row r="', line, '">', {", ".join(cells)}, '</row>') from (
                select (row_number() over () + 1)::varchar as line, {", ".join(names)}
                from {identifier(self.table.name)}
            )"""
        )
        while batch := rows.fetchmany(10_000):
            yield "".join(row for (row,) in batch)
        yield end + rest


def _shown(column: Column) -> str:
    """Excel's format for its cells. Empty for the usual one."""
    is_lift = column.name in ("lift", "lift_ci_low", "lift_ci_high") and column.type == "DOUBLE"
    return _LIFT if is_lift else _DATES.get(column.type, "")
