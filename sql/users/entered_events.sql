-- One row per experiment, day and slice of users: the analysed users' events, and those from entry on.
-- by user: entries, entry_ids, keyed_user_days, sorted_pieces
{% if context.counted_events %}
{% set moment = counts_at('days.first_at') %}
{% set is_later -%}
{% set is_after = moment ~ ' >= entries.entered_at' -%}
{{ 'coalesce(%s, true)' % is_after if context.timing.dated else is_after }}
{{- ' and not %s' % is_cut(['entries.events_until'] + context.later_edges) if context.adds_up_days }}
{%- endset %}
select
    {% for column in context.counted_events %}
    sum(cast(days.{{ column.name }} as double)) as all_{{ column.name }},
    sum(days.{{ column.name }} * cast({{ is_later }} as double)) as later_{{ column.name }},
    {% if context.timing.dated %}
    cast(sum(case when {{ moment }} <> days.first_at then days.{{ column.name }} else 0 end) as bigint)
        as dated_{{ column.name }},
    {% endif %}
    {% endfor %}
    entries.experiment_key,
    days.day_number
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
{{ own_ids('days') }}
where entries.entered_at is not null and not entries.saw_several_variants
group by entries.experiment_key, days.day_number
{% if context.adds_up_days %}
union all
select
    {% for column in context.counted_events %}
    0 as all_{{ column.name }},
    cast(sum(pieces.{{ column.name }}) as bigint) as later_{{ column.name }},
    {% if context.timing.dated %}
    0 as dated_{{ column.name }},
    {% endif %}
    {% endfor %}
    pieces.experiment_key,
    pieces.day_number
from {{ ref('sorted_pieces') }} as pieces
inner join {{ ref('entries') }} as entries
    on pieces.experiment_key = entries.experiment_key and pieces.user_key = entries.user_key
where pieces.first_at >= entries.entered_at and not entries.saw_several_variants
group by pieces.experiment_key, pieces.day_number
{% endif %}
{% endif %}
