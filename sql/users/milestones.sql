-- One row per entry and day with new distinct values, active day or later step of a funnel, in a window.
-- by user: entries, entry_ids, entry_user_days, metric_events, funnel_paths
{% for milestone in context.milestones %}
{% if milestone.active %}
select
    '{{ milestone.name }}' as milestone,
    days.experiment_key,
    days.user_key,
    1 as times,
    min(days.happened_at) as happened_at
from {{ ref('entry_user_days') }} as days
where days.{{ milestone.active.name }} > 0 and {{ in_window(milestone.window, 'days', 'days') }}
group by days.experiment_key, days.user_key, days.day_number
{% elif milestone.value %}
select
    '{{ milestone.name }}' as milestone,
    experiment_key,
    user_key,
    cast(count(*) as integer) as times,
    min(happened_at) as happened_at
from (
    select
        entries.experiment_key,
        entries.user_key,
        min({{ counts_at('events.happened_at') }}) as happened_at
    from {{ ref('metric_events') }} as events
    inner join {{ ref('entries') }} as entries on {{ events_since('pre_period_from') }}
    {{ own_ids('events', 'happened_at') }}
    where events.{{ milestone.value.name }} is not null and {{ in_window(milestone.window) }}
    group by entries.experiment_key, entries.user_key, events.{{ milestone.value.name }}
) as firsts
group by experiment_key, user_key{{ ', ' ~ local_day('happened_at') if not milestone.window.is_pre_period }}
{% else %}
select
    '{{ milestone.name }}' as milestone,
    entries.experiment_key,
    entries.user_key,
    1 as times,
    min({{ counts_at('events.happened_at') }}) as happened_at
from {{ ref('funnel_paths') }} as events
inner join {{ ref('entries') }} as entries on {{ events_since('pre_period_from') }}
where
    events.funnel = '{{ milestone.funnel.name }}'
    {% if context.has_links %}
    and events.experiment_key = entries.experiment_key
    {% endif %}
    and events.step = {{ milestone.step }}
    and {{ counts_at('events.started_at') }} >= {{ window_start(milestone.window) }}
    and {{ in_window(milestone.window) }}
group by entries.experiment_key, entries.user_key
{% endif %}
{{ 'union all' if not loop.last }}
{% endfor %}
