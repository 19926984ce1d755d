-- One row for one user of one experiment: their entry, and the values that are analysed.
with user_values as (
    select
        {% for output in context.user_columns %}
        {{ output.sql }} as value_{{ loop.index0 }},
        {% endfor %}
        *
    from {{ ref('user_values') }}
)

select
    entries.*,
    {% for output in context.user_columns %}
    user_values.value_{{ loop.index0 }},
    {% endfor %}
    {% for total in context.step_totals %}
    user_values.{{ total }},
    {% endfor %}
    {% if context.has_designs %}
    units.unit,
    units.phase,
    units.is_mixed,
    {% endif %}
    user_keys.user_id
from {{ ref('entries') }} as entries
inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
left join user_values
    on entries.experiment_key = user_values.experiment_key and entries.user_key = user_values.user_key
{% if context.has_designs %}
left join {{ ref('entry_units') }} as units
    on entries.experiment_key = units.experiment_key and entries.user_key = units.user_key
{% endif %}
where
    entries.experiment_key = {{ bind(experiment_key) }}
    and cast(user_keys.user_id as varchar) = {{ bind(user_id) }}
