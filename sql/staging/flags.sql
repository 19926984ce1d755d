-- One row per cell: 1 for true and 0 for false.
{% from 'cells.jinja' import is_one_of %}
select
    *,
    cast(null as varchar) as hint,
    case
        when plain is not null then plain
        when {{ is_one_of('cell', TRUE_WORDS) }} then 1
        when {{ is_one_of('cell', FALSE_WORDS) }} then 0
        when regexp_matches(cell, '^[01][.,]0+$') then cast(left(cell, 1) as double)
    end as value
from cells
