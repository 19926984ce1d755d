-- One row per experiment, arm, bucket and day: how many users did each thing for the first time.
{% if context.growing('by_firsts') %}
{% set totals = context.growing('by_firsts') | sum('value.turns_one_at', ()) | unique | list %}
with firsts as (
    {% for total in totals %}
    select
        {{ loop.index }} as total_key,
        experiment_key,
        variant_key,
        {{ daily_bucket('users') }} as daily_bucket,
        {{ local_day(total) }} as day_number,
        count(*) as users
    from {{ ref('user_totals') }} as users
    where {{ total }} is not null and not saw_several_variants
    group by all
    {{ 'union all' if not loop.last }}
    {% endfor %}
)

select
    {% for total in totals %}
    sum(case when total_key = {{ loop.index }} then users else 0 end) as {{ total }},
    {% endfor %}
    experiment_key,
    variant_key,
    daily_bucket,
    day_number
from firsts
group by experiment_key, variant_key, daily_bucket, day_number
{% endif %}
