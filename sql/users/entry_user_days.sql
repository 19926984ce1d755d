-- One row per entry and whole user-day, or piece of a cut one. Each is inside or outside each window.
-- view
{% if context.day_columns %}
{% set first_at = counts_at('days.first_at') %}
select
    entries.*,
    {% for column in context.day_columns %}
    days.{{ column.name }},
    {% endfor %}
    days.day_number,
    {{ first_at }} as happened_at
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
{{ own_ids('days', 'first_at') }}
{% if not context.adds_up_days %}
where {{ first_at }} >= entries.pre_period_from and days.first_at < entries.events_until
{% else %}
where
    {{ first_at }} >= entries.pre_period_from
    and days.last_at < entries.events_until
    and (days.last_at < entries.pre_period_until or {{ first_at }} >= entries.entered_at)
    {% if context.later_edges %}
    and not {{ is_cut(context.later_edges) }}
    {% endif %}
union all
select
    entries.*,
    {% for column in context.day_columns %}
    pieces.{{ column.name }},
    {% endfor %}
    pieces.day_number,
    pieces.first_at as happened_at
from {{ ref('sorted_pieces') }} as pieces
inner join {{ ref('entries') }} as entries
    on pieces.experiment_key = entries.experiment_key and pieces.user_key = entries.user_key
where pieces.first_at < entries.events_until
{% endif %}
{% endif %}
