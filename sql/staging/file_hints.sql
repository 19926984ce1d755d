-- One row per file, column, hint and currency: how many usable rows have them, and the first that does.
{% for alias in aliases %}
select
    __file,
    {{ literal(alias) }} as alias,
    {{ identifier(alias ~ '__hint') }} as hint,
    {{ identifier(alias ~ '__currency') }} as currency,
    count(*) as cells,
    arg_min(__line, abs(__line)) as line,
    arg_min({{ identifier(alias ~ '__cell') }}, abs(__line)) as cell
from {{ relation }}
where __reason is null and {{ identifier(alias ~ '__cell') }} is not null
group by all
{{ 'union all' if not loop.last }}
{% endfor %}
