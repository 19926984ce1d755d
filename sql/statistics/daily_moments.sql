-- One row per metric, experiment, arm and day: the moments of its buckets' sums up to that day.
-- group: statistics
{% if context.daily_metrics %}
with booked as (
    select
        bookings.experiment_key,
        bookings.variant_key,
        bookings.daily_bucket,
        windows.last_day,
        {% for name in context.daily_sums %}
        coalesce(sum(bookings.{{ name }}), 0) as {{ name }},
        {% endfor %}
        {{ inside_span('bookings.day_number') }} as booked_on
    from {{ ref('daily_increments') }} as bookings
    inner join {{ ref('analysis_windows') }} as windows on bookings.experiment_key = windows.experiment_key
    where windows.is_dated
    group by bookings.experiment_key, bookings.variant_key, bookings.daily_bucket, windows.last_day, booked_on
),

running as (
    select
        experiment_key,
        variant_key,
        booked_on,
        {% for name in context.daily_sums %}
        sum({{ name }}) over so_far as {{ name }},
        {% endfor %}
        coalesce(lead(booked_on) over by_day - 1, last_day) as holds_until
    from booked
    window
        by_day as (partition by experiment_key, variant_key, daily_bucket order by booked_on),
        so_far as (
            partition by experiment_key, variant_key, daily_bucket
            order by booked_on rows between unbounded preceding and current row
        )
),

every_day as (
    select
        *,
        unnest(generate_series(booked_on, holds_until)) as day_number
    from running
),

-- All metrics in one pass, and only then a row for each.
side_by_side as (
    select
        {% for metric in context.daily_metrics %}
        sum({{ metric.users }}) as counted_{{ metric.key }},
        {{ moments(metric.bucket_columns, '_%d' % metric.key) }},
        {% endfor %}
        experiment_key,
        variant_key,
        day_number
    from every_day
    group by experiment_key, variant_key, day_number
)

{% for metric in context.daily_metrics %}
select
    {{ metric.key }} as metric_key,
    experiment_key,
    variant_key,
    day_number,
    {% for name in context.moment_columns %}
    {{ name }}_{{ metric.key }} as {{ name }},
    {% endfor %}
    units_{{ metric.key }} as units,
    counted_{{ metric.key }} as users
from side_by_side
where counted_{{ metric.key }} > 0
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
{% endif %}
