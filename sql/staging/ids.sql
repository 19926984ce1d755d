-- One row per cell: the id that it stands for, as text.
{% from 'cells.jinja' import is_one_of %}
select
    *,
    case
        when plain is not null or cell is null then plain
        -- iOS writes UUIDs in capitals, and most other programs do not. Hex digits mean the same in either.
        when regexp_matches(cell, '^[-0-9a-fA-F]{32,}$') then lower(cell)
        -- 10522.0 and 10,522 are how pandas and spreadsheets write 10522.
        when regexp_matches(cell, '^-?\d{1,15}[.,]0$') then left(cell, length(cell) - 2)
        when regexp_matches(cell, '^-?\d+[.,]00$|^(-?\d{4,}|0)\.00+$') then regexp_extract(cell, '^-?\d+')
        when regexp_matches(cell, '^[1-9]\d{0,2}(,\d{3})+(\.0+)?$')
            then regexp_replace(cell, ',|\.0+$', '', 'g')
        -- R writes 100000 as 1e+05.
        when regexp_matches(cell, '^[1-9]e\+(0[5-9]|1[0-4])$')
            then cast(cast(cast(cell as double) as bigint) as varchar)
        -- A float holds whole numbers up to 2^53, so a larger one has lost digits.
        when regexp_matches(cell, '^-?\d+[.,]0$')
            then if(abs(try_cast(cell as double)) < 9007199254740992, left(cell, length(cell) - 2), null)
        when regexp_matches(cell, '^-?\d[.,]\d+[eE]\+\d+$|�') then null
        when not {{ is_one_of('cell', MISSING_IDS) }} then cell
    end as value
from cells
