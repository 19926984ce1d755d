-- One row per cell of a column whose cells are all plain. It spares the planning of the kind's model.
select
    *,
    {{ 'make_timestamp(plain)' if kind == 'timestamp' else 'plain' }} as value,
    cast(null as {{ SQL_TYPES[kind] }}) as other,
    if({{ kind != 'timestamp' }} and contains(written, '.'), 'usual', null) as hint,
    '' as currency
from cells
