-- One row per experiment, arm, bucket, day and slice of users: how its users' values changed that day.
-- by user: entries, user_totals, user_values, entry_activity
-- This serves any formula, and so the metrics that are neither sums nor firsts.
{% set metrics = context.growing('by_user') %}
{% set totals = context.totals_of(metrics) %}
{% if metrics %}
with active_days as (
    select
        {% for total in totals %}
        {{ over_activity(total) }} as {{ total.name }},
        {% endfor %}
        activity.experiment_key,
        activity.user_key,
        activity.day_number
    from {{ ref('entry_activity') }} as activity
    where activity.happened_at >= activity.entered_at and {{ adds_to(totals) }}
    group by activity.experiment_key, activity.user_key, activity.day_number
    union all
    -- A value also changes with no event, as on the day that its user starts to count.
    select
        {% for total in totals %}
        null as {{ total.name }},
        {% endfor %}
        experiment_key,
        user_key,
        unnest([
            {% for instant in metrics | sum('changes_on', []) | unique %}
            {{ local_day(instant) }}{{ ',' if not loop.last }}
            {% endfor %}
        ]) as day_number
    from {{ ref('user_totals') }}
),

so_far as (
    select
        {% for total in totals %}
        {{ total.function }}({{ total.name }}) over by_day as {{ total.name }},
        {% endfor %}
        experiment_key,
        user_key,
        day_number
    from active_days
    window by_day as (partition by experiment_key, user_key order by day_number)
),

as_known_then as (
    select
        so_far.*,
        {% for column in context.fixed_columns(metrics) %}
        users.{{ column }},
        {% endfor %}
        users.variant_key,
        users.entered_at,
        least(users.events_until, {{ end_of('so_far.day_number') }}) as events_until,
        {{ daily_bucket('users') }} as daily_bucket
    from so_far
    inner join {{ ref('user_values') }} as users
        on so_far.experiment_key = users.experiment_key and so_far.user_key = users.user_key
    where not users.saw_several_variants and so_far.day_number is not null
),

daily_values as (
    select
        {% for metric in metrics %}
        {% for column in metric.growing %}
        coalesce({{ only_if(metric.conditions, metric.formulas[column]) }}, 0) as uncapped_{{ column }},
        {% endfor %}
        {% if metric.cap %}
        cap_{{ metric.key }},
        {% endif %}
        {% endfor %}
        experiment_key,
        user_key,
        variant_key,
        daily_bucket,
        day_number
    from as_known_then
),

changes as (
    select
        {% for metric in metrics %}
        {% for column in metric.growing %}
        {% set value = final_value(metric, column) %}
        {{ value }} - coalesce(lag({{ value }}) over by_day, 0) as {{ column }},
        {% endfor %}
        {% endfor %}
        experiment_key,
        variant_key,
        daily_bucket,
        day_number
    from daily_values
    window by_day as (partition by experiment_key, user_key order by day_number)
)

select
    {% for column in metrics | sum('growing', []) %}
    cast(sum({{ column }}) as double) as {{ column }},
    {% endfor %}
    experiment_key,
    variant_key,
    daily_bucket,
    day_number
from changes
group by experiment_key, variant_key, daily_bucket, day_number
{% endif %}
