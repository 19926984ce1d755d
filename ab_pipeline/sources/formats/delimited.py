"""CSV and TSV, split by Arrow, with the true line of every row."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ab_pipeline.sources.formats.tables import (
    FAULT,
    LINE,
    SEARCHED_ROWS,
    SURE,
    Request,
    Rows,
    UnreadableFileError,
    at_lines,
    column_names,
    likeness,
    text_table,
)
from ab_pipeline.sources.formats.text import LONGEST_LINE, count_lines, lines_of

_SEPARATORS = ",;\t|"
_DECORATION = re.compile(r"\s*(#|//|\(\d+ rows?\)|```|[-=_+*| ]*$)")

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: tuple[str, ...]
    width: int
    """With any unnamed columns at the end."""


def read_delimited(blocks: Iterator[bytes], request: Request) -> Iterator[Rows]:
    start = next(blocks)
    if start.isspace():
        return
    top = [line.decode() + "\n" for line in start.split(b"\n", SEARCHED_ROWS)[:-1]]
    layout, used = _find_layout(top, request)
    waiting, line = start.split(b"\n", used)[-1], used + 1
    for following in chain(blocks, [b""]):
        block, lines, broken, taken = _records(waiting, layout, is_last=not following)
        table = _split(block, line + lines, layout)
        if broken:
            faults = ["a quote is opened and not closed"] * len(broken)
            empty = text_table(layout.header, [()] * len(broken))
            table = _with_faults(table, at_lines(empty, line + np.array(broken)), faults)
        yield Rows("semicolons" if layout.separator == ";" else "csv", layout.header, table)
        waiting, line = waiting[taken:] + following, line + count_lines(waiting[:taken])


def _find_layout(lines: list[str], request: Request) -> tuple[_Layout, int]:
    """The layout, and the number of lines up to the end of the header."""
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0].lstrip("\ufeff"), re.IGNORECASE)
    best = ((-1, 0, False), ",", [""], 1)
    for index in range(bool(declared), len(lines)):
        for separator in declared[1] if declared else _SEPARATORS:
            if separator == "," or separator in lines[index] or declared:
                reader = csv.reader(lines[index:][:5], delimiter=separator, skipinitialspace=True)
                cells: list[str] = next(reader, [])
                score = (*likeness(cells, request), len(cells) > 1)
                if score > best[0] and any(map(str.strip, cells)):
                    best = (score, separator, cells, index + reader.line_num)
        if best[0][0] >= SURE:
            break
    (expected, *_), separator, cells, used = best
    if not expected and likeness(lines[0].split(), request)[0] >= SURE:
        raise UnreadableFileError(
            "its columns are separated by spaces. Save it with commas, as R's write.csv does."
        )
    return _Layout(separator, column_names(tuple(cells)) or ("column 1",), len(cells)), used


def _records(
    block: bytes, layout: _Layout, is_last: bool
) -> tuple[bytes, np.ndarray, list[int], int]:
    """Sound records, the line of each, the lines with an open quote, and the bytes used up.

    Left to itself, a CSV parser lets one stray quote swallow all the rows up to the next quote.
    """
    if b'"' not in block:
        return block, np.arange(count_lines(block)), [], len(block)
    lines, separator = lines_of(block), layout.separator.encode()
    mark = re.escape(layout.separator).replace("\\\t", "\t")
    opened, plain = r' *"(?:[^"]|"")*', rf'(?: *[^{mark}"\n ][^{mark}\n]*| *)'
    ends_open = rf'^(?:(?:{opened}"(?:[^{mark}"][^{mark}]*)?|{plain}){mark})*{opened}$'
    sound = rf'(?:{opened}+" *|{plain})'
    record = re.compile(rf"(?:{sound}{mark})*+{sound}\n".encode())
    runs_on = re.compile(rf"(?:{sound}{mark})*+{opened}+\Z".encode())

    starts = np.frombuffer(lines.buffers()[1], np.int32)
    is_start, broken, pieces, copied, taken = np.ones(len(lines), bool), [], [], 0, len(block)
    quotes = np.flatnonzero(np.frombuffer(block, np.uint8) == ord('"'))
    quoted = np.flatnonzero(np.diff(np.searchsorted(quotes, starts)))
    lines = lines.take(quoted)
    for index in quoted[np.flatnonzero(pc.match_substring_regex(lines, ends_open))].tolist():
        start, end = int(starts[index]), int(starts[index + 1])
        if not is_start[index]:
            continue
        found = record.match(block, start)
        spanned = found[0].split(b"\n")[:-1] if found else []
        if found and not _are_rows(spanned, separator, layout.width):
            is_start[index + 1 : index + len(spanned)] = False
            continue
        if not is_last and len(block) - start < LONGEST_LINE and runs_on.match(block, start):
            is_start[index:], taken = False, start
            break
        pieces.append(block[copied:start])
        copied = end
        if found:  # The quote is part of the value, as in `"big tv` and later `tv 55"`.
            cells = spanned[0].replace(b'"', b'""').split(separator)
            pieces.append(separator.join(b'"%s"' % cell for cell in cells) + b"\n")
        else:
            is_start[index] = False
            broken.append(index)
    block = b"".join([*pieces, block[copied:taken]])
    if pc.any(pc.match_substring_regex(lines, rf'(^|{mark}) +"')).as_py():
        block = re.sub(rf'(?<![^{mark}\n]) *("(?:[^"]|"")*+")'.encode(), rb"\1", block)
    return block, np.flatnonzero(is_start), broken, taken


def _are_rows(lines: list[bytes], separator: bytes, width: int) -> bool:
    """Whether the lines of what reads as one record are whole rows, the first and most others."""
    fits = [line.count(separator) == width - 1 for line in lines]
    return width + len(lines) > 5 and width > 1 and fits[0] and 2 * sum(fits[1:]) >= len(lines)


def _split(block: bytes, lines: np.ndarray, layout: _Layout) -> pa.Table:
    width, odd = len(layout.header), dict[int, str]()
    if not block:
        return at_lines(text_table(layout.header, []), [])
    names = [str(index) for index in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: odd.update({row.number - 1: row.text}) or "skip",
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    # A value under a column with no name is one field too many.
    has_spare = np.zeros(len(table), bool)
    for cells in table.columns[width:]:
        has_spare |= pc.match_substring_regex(cells, r"\S").fill_null(False).to_numpy()
    table = at_lines(pa.table(table.columns[:width], layout.header), np.delete(lines, list(odd)))
    if has_spare.any():
        fault = f"the header has {width} fields and this row has more"
        table = _with_faults(
            table.filter(~has_spare), table.filter(has_spare), [fault] * has_spare.sum()
        )
    rows = dict(zip(odd, csv.reader(odd.values(), delimiter=layout.separator), strict=True))
    rows = {at: r for at, r in rows.items() if len(r) >= width or not _DECORATION.match("".join(r))}
    faults = [
        f"the header has {width} fields and this row has {len(row)}"
        if len(row) < width or "".join(row[width:]).strip()
        else None
        for row in rows.values()
    ]
    if not rows:
        return table
    more = at_lines(text_table(layout.header, list(rows.values())), lines[list(rows)])
    return _with_faults(table, more, faults)


def _with_faults(
    table: pa.Table, more: pa.Table, faults: "list[str] | list[str | None]"
) -> pa.Table:
    more = more.drop_columns(FAULT).append_column(FAULT, pa.array(faults, pa.string()))
    return pa.concat_tables([table, more]).sort_by(LINE)
