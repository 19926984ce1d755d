-- One row per file: how many of its rows can be used, its first fault, and its first and last time.
{% set is_fault %}__reason not in ({{ INCOMPLETE | map('literal') | join(', ') }}){% endset %}
select
    __file,
    count(*) - count(__reason) as loaded,
    count(case when {{ is_fault }} then 1 end) as unreadable,
    count(case when not {{ is_fault }} then 1 end) as incomplete,
    arg_min(__line, case when {{ is_fault }} then abs(__line) end) as fault_line,
    arg_min(__reason, case when {{ is_fault }} then abs(__line) end) as fault,
    {% if types.get('user_id') == 'BIGINT' %}
    true as has_integer_ids
    {% elif 'user_id' in types %}
    -- `007` would not come back from a bigint as the same text.
    bool_and(
        __reason is not null or coalesce(cast(try_cast(user_id as bigint) as varchar) = user_id, false)
    ) as has_integer_ids
    {% else %}
    false as has_integer_ids
    {% endif %}
    {% for reading in ('timestamp', 'coalesce(timestamp__other, timestamp)') if 'timestamp' in types %}
    {% for end in ('min', 'max') %}
    , epoch_us({{ end }}(case when __reason is null then {{ reading }} end))
    {% endfor %}
    {% endfor %}
from {{ relation }}
group by __file
