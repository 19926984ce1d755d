-- One row per experiment, arm, bucket, day and slice of users: what the day adds to each sum.
-- by user: entries, entry_activity
{% if context.growing('by_sums') %}
select
    {% for total in context.totals_of(context.growing('by_sums')) %}
    {{ over_activity(total) }} as {{ total.name }},
    {% endfor %}
    activity.experiment_key,
    activity.variant_key,
    {{ daily_bucket('activity') }} as daily_bucket,
    activity.day_number
from {{ ref('entry_activity') }} as activity
where activity.happened_at >= activity.entered_at and not activity.saw_several_variants
group by activity.experiment_key, activity.variant_key, {{ daily_bucket('activity') }}, activity.day_number
{% endif %}
