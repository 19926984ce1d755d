-- One row per experiment and user: each metric's value. No events is 0; an open window is NULL.
-- group: users
-- view
{% set outcomes = context.user_level_fields | selectattr('is_outcome') | list %}
{% if outcomes %}
-- An empty cell is 0, but a column with no value in a whole experiment was not measured there.
with filled as (
    select
        {% for field in outcomes %}
        count({{ field.alias }}) > 0 as has_{{ field.alias }},
        {% endfor %}
        experiment_key
    from {{ ref('user_totals') }}
    group by experiment_key
)

{% endif %}
select
    totals.*,
    {% for metric in context.metrics %}
    {% for name, column, reading in metric.readings %}
    {% if metric.after or metric.within or metric.added_columns %}
    case
        when
            {{ window_closed(metric, 'totals') if metric.after or metric.within else 'true' }}
            {% for alias in metric.added_columns %}
            and filled.has_{{ alias }}
            {% endfor %}
            then {{ read(column, reading) }}
    end
    {% else %}
    {{ read(column, reading) }}
    {% endif %}
        as uncapped_{{ name }},
    {% endfor %}
    {% endfor %}
    windows.events_until
from {{ ref('user_totals') }} as totals
inner join {{ ref('analysis_windows') }} as windows on totals.experiment_key = windows.experiment_key
{% if outcomes %}
inner join filled on totals.experiment_key = filled.experiment_key
{% endif %}
