-- One row per experiment with a `trigger` and user who reached it: when they first did.
{% if context.triggers %}
with assigned as (
    select
        assignments.experiment_key,
        assignments.user_key,
        windows.trigger_key,
        windows.triggers_until,
        min(assignments.assigned_at) - windows.entry_lag as entered_at
    from {{ ref('keyed_assignments') }} as assignments
    inner join {{ ref('analysis_windows') }} as windows on assignments.experiment_key = windows.experiment_key
    where assignments.is_inside_dates and windows.trigger_key >= 0
    group by
        assignments.experiment_key,
        assignments.user_key,
        windows.trigger_key,
        windows.triggers_until,
        windows.entry_lag
),

candidates as (
    select
        events.user_id,
        {% for trigger in context.triggers %}
        {{ picks(trigger.filter) }} as is_trigger_{{ loop.index0 }},
        {% endfor %}
        events.happened_at
    from {{ ref('dated_events') }} as events
    where {{ picks_any(context.triggers) }}
),

owned as (
    select
        assigned.*,
        user_keys.user_id
    from assigned
    inner join {{ ref('user_keys') }} as user_keys on assigned.user_key = user_keys.user_key
    {% if context.has_links %}
    union all
    select
        assigned.*,
        links.user_id
    from assigned
    inner join {{ ref('entry_links') }} as links
        on assigned.experiment_key = links.experiment_key and assigned.user_key = links.user_key
    {% endif %}
)

select
    owned.experiment_key,
    owned.user_key,
    min({{ counts_at('candidates.happened_at', 'owned') }}) as triggered_at
from owned
inner join candidates on owned.user_id = candidates.user_id
where
    {{ counts_at('candidates.happened_at', 'owned') }} >= owned.entered_at
    and candidates.happened_at < owned.triggers_until
    and case owned.trigger_key
        {% for trigger in context.triggers %}
        when {{ loop.index0 }} then candidates.is_trigger_{{ loop.index0 }}
        {% endfor %}
    end
group by owned.experiment_key, owned.user_key
order by user_key -- noqa: references.qualification
{% endif %}
