-- One row per experiment, arm, bucket and day from its first user on: its sums up to that day.
-- view
{% if context.daily_metrics %}
with added as (
    select
        increments.experiment_key,
        increments.variant_key,
        increments.daily_bucket,
        windows.last_day,
        {% for name in context.daily_sums %}
        coalesce(sum(increments.{{ name }}), 0) as {{ name }},
        {% endfor %}
        {{ inside_span('increments.day_number') }} as added_on
    from {{ ref('daily_increments') }} as increments
    inner join {{ ref('analysis_windows') }} as windows on increments.experiment_key = windows.experiment_key
    where windows.is_dated
    group by
        increments.experiment_key, increments.variant_key, increments.daily_bucket, windows.last_day, added_on
),

running as (
    select
        experiment_key,
        variant_key,
        daily_bucket,
        added_on,
        {% for name in context.daily_sums %}
        sum({{ name }}) over so_far as {{ name }},
        {% endfor %}
        coalesce(lead(added_on) over by_day - 1, last_day) as holds_until
    from added
    window
        by_day as (partition by experiment_key, variant_key, daily_bucket order by added_on),
        so_far as (
            partition by experiment_key, variant_key, daily_bucket
            order by added_on rows between unbounded preceding and current row
        )
)

select
    *,
    unnest(generate_series(added_on, holds_until)) as day_number
from running
{% endif %}
