-- One row per cell: its text. A name with bytes that could not be decoded is unreadable.
select
    *,
    case
        when plain is not null then plain
        {% if kind == 'name' %}
        when contains(cell, '�') then null
        {% endif %}
        -- The readers of JSON and workbooks write the number 1.234 as 1.234e0, so that it is not 1234.
        when regexp_matches(cell, '^-?\d+\.\d{3}e0$') then left(cell, length(cell) - 2)
        else cell
    end as value
from cells
