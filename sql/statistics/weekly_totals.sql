-- One row per experiment, arm, bucket, cohort, week since entry and slice of users: the sums of its values.
-- by user: entries, entry_activity
{% if rows('exposure_windows') %}
with user_weeks as (
    select
        {% for total in context.totals_of(context.weekly_metrics) %}
        {{ over_activity(total) }} as {{ total.name }},
        {% endfor %}
        activity.experiment_key,
        activity.variant_key,
        activity.bucket,
        {{ local_day('activity.entered_at') }} as entry_day,
        cast((activity.day_number - {{ local_day('activity.entered_at') }}) // 7 + 1 as integer)
            as week -- noqa: references.keywords
    from {{ ref('entry_activity') }} as activity
    where activity.happened_at >= activity.entered_at and {{ counts_in_weeks('activity') }}
    group by
        activity.experiment_key, activity.user_key, activity.variant_key, activity.bucket,
        entry_day, week
),

uncapped as (
    select
        {% for metric in context.weekly_metrics %}
        {% for column in metric.growing %}
        cast({{ metric.formulas[column] }} as double) as uncapped_{{ column }},
        {% endfor %}
        {% endfor %}
        user_weeks.experiment_key,
        user_weeks.variant_key,
        {{ weekly_group('user_weeks', 'user_weeks.entry_day') }},
        user_weeks.week
    from user_weeks
    inner join {{ ref('exposure_windows') }} as windows on user_weeks.experiment_key = windows.experiment_key
)

select
    {% for metric in context.weekly_metrics %}
    {% for column in metric.growing %}
    sum({{ final_value(metric, column, 'cap_%d.cap') }}) as {{ column }},
    {% endfor %}
    {% endfor %}
    uncapped.experiment_key,
    uncapped.variant_key,
    uncapped.weekly_bucket,
    uncapped.cohort,
    uncapped.week
from uncapped
{% for metric in context.weekly_metrics if metric.cap %}
left join {{ ref('caps') }} as cap_{{ metric.key }}
    on
        uncapped.experiment_key = cap_{{ metric.key }}.experiment_key
        and cap_{{ metric.key }}.metric_key = {{ metric.key }}
{% endfor %}
where uncapped.week <= uncapped.cohort
group by uncapped.experiment_key, uncapped.variant_key, uncapped.weekly_bucket, uncapped.cohort, uncapped.week
{% endif %}
