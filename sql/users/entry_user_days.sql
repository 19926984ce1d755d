-- One row per entry and whole user-day, or piece of a cut one.
-- view
-- A day that the entry cuts begins before it and ends after the pre-period, and so is in no window.
{% if context.day_columns %}
{% set first_at = counts_at('days.first_at') %}
{% set last_at = 'days.last_at' if context.adds_up_days else 'days.first_at' %}
select
    entries.*,
    {% for column in context.day_columns %}
    days.{{ column.name }},
    {% endfor %}
    days.day_number,
    {{ first_at }} as happened_at,
    {{ last_at }} as last_at
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
{{ own_ids('days', 'first_at') }}
where
    {{ first_at }} >= entries.pre_period_from
    and {{ last_at }} < entries.events_until
    {% if context.adds_up_days and context.later_edges %}
    and not {{ is_cut(context.later_edges) }}
    {% endif %}
{% if context.adds_up_days %}
union all
select
    entries.*,
    {% for column in context.day_columns %}
    pieces.{{ column.name }},
    {% endfor %}
    pieces.day_number,
    pieces.first_at as happened_at,
    pieces.first_at as last_at
from {{ ref('sorted_pieces') }} as pieces
inner join {{ ref('entries') }} as entries
    on pieces.experiment_key = entries.experiment_key and pieces.user_key = entries.user_key
where pieces.first_at < entries.events_until
{% endif %}
{% endif %}
