-- One row per entry, cut day and stretch between two edges: a user-day in small, from the raw events.
-- Only for the batches that were not kept.
{% if context.adds_up_days %}
with new_cuts as (
    select
        cuts.*,
        batches.batch
    from {{ ref('cut_days') }} as cuts
    inner join {{ ref('batches') }} as batches
        on cuts.experiment_key = batches.experiment_key and cuts.day_number = batches.day_number
    where batches.is_new and {{ is_among(days, 'cuts') }}
)

select
    entries.batch,
    entries.user_id,
    {% for column in context.day_columns %}
    {{ over_events(column) }} as {{ column.name }},
    {% endfor %}
    min(events.happened_at) as first_at
from {{ ref('measured_events') }} as events
inner join new_cuts as entries
    on
        events.user_id = entries.{{ 'logged_id' if context.has_links else 'user_id' }}
        {% if days.numbers | length > 1 %}
        and events.day_number = entries.day_number
        {% endif %}
where
    {{ is_logged_on(days) }}
    and events.happened_at >= entries.pre_period_from
    {% if context.timing.dated %}
    and not {{ is_a_date('events.happened_at') }}
    {% endif %}
group by entries.batch, entries.user_id, {{ edges_passed() }}
{% endif %}
