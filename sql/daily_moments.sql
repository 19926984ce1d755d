-- One row per metric, experiment, arm and day: the moments of its buckets' sums up to that day.
-- group: statistics
{% if blueprint.daily_metrics %}
{% set sums = ['users', 'x', 'y', 'px', 'py'] %}
with booked as (
    select
        bookings.metric_key,
        bookings.experiment_key,
        bookings.variant_key,
        bookings.daily_bucket,
        spans.last_day,
        {% for name in sums %}
        sum(cast(bookings.{{ name }} as double)) as {{ name }},
        {% endfor %}
        {{ inside_span('bookings.day_number') }} as booked_on
    from {{ ref('daily_bookings') }} as bookings
    inner join {{ ref('spans') }} as spans on bookings.experiment_key = spans.experiment_key
    where spans.is_dated
    group by
        bookings.metric_key, bookings.experiment_key, bookings.variant_key, bookings.daily_bucket,
        spans.last_day, booked_on
),

running as (
    select
        metric_key,
        experiment_key,
        variant_key,
        booked_on,
        {% for name in sums %}
        sum({{ name }}) over so_far as {{ name }},
        {% endfor %}
        coalesce(lead(booked_on) over by_day - 1, last_day) as holds_until
    from booked
    window
        by_day as (partition by metric_key, experiment_key, variant_key, daily_bucket order by booked_on),
        so_far as (
            partition by metric_key, experiment_key, variant_key, daily_bucket
            order by booked_on rows between unbounded preceding and current row
        )
),

every_day as (
    select
        *,
        unnest(generate_series(booked_on, holds_until)) as day_number
    from running
)

select
    metric_key,
    experiment_key,
    variant_key,
    day_number,
    sum(users) as users,
    {{ moments({'x': 'x', 'y': 'y', 'px': 'px', 'py': 'py'}) }}
from every_day
group by metric_key, experiment_key, variant_key, day_number
{% endif %}
