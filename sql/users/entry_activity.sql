-- One row per entry and user-day or milestone. Every total is a sum, a least or a most of these rows.
-- view
{% if context.day_columns %}
select
    {% for milestone in context.milestones %}
    null as {{ milestone.name }},
    {% endfor %}
    days.*
from {{ ref('entry_user_days') }} as days
{% endif %}
{{ 'union all' if context.day_columns and context.milestones }}
{% if context.milestones %}
select
    {% for milestone in context.milestones %}
    case
        when milestones.milestone = '{{ milestone.name }}'
            then milestones.{{ 'happened_at' if milestone.funnel else 'times' }}
    end as {{ milestone.name }},
    {% endfor %}
    entries.*,
    {% for column in context.day_columns %}
    null as {{ column.name }},
    {% endfor %}
    {{ local_day('milestones.happened_at') }} as day_number,
    milestones.happened_at,
    milestones.happened_at as last_at
from {{ ref('milestones') }} as milestones
inner join {{ ref('entries') }} as entries
    on milestones.experiment_key = entries.experiment_key and milestones.user_key = entries.user_key
{% endif %}
