-- One row per arm, bucket, day and kind of booking: what the day adds to each running sum.
-- group: statistics
-- view
{% if context.daily_metrics %}
{% macro book(amounts) -%}
select
{% for column in context.daily_sums %}
    cast({{ amounts.get(column, 0) }} as double) as {{ column }},
{% endfor %}
    experiment_key,
    variant_key,
    daily_bucket,
    day_number
{%- endmacro %}
with analysed as not materialized (
    select
        *,
        bucket // {{ context.buckets // context.daily_buckets }} as daily_bucket
    from {{ ref('user_values') }}
    where not saw_several_variants
)

{% for within, amounts in context.booked_with_users.items() %}
{% if not loop.first %}
union all
{% endif %}
-- A user is booked on the day of entry or, with a window, on the day that it closes.
{{ book(amounts) }}
from (
    select
        *,
        {{ local_day('(entered_at + %d)' % [within - 1, 0] | max) }} as day_number
    from analysed
) as entered
group by experiment_key, variant_key, daily_bucket, day_number
{% endfor %}
{% if context.daily_event_parts %}
union all
{{ book(context.booked_from_daily_events) }}
from {{ ref('daily_events') }}
{% endif %}
{% for metric in context.daily_metrics %}
{% for name, part in metric.booked_with_events.items() if part.is_conversion or part.is_distinct %}
union all
{{ book({metric.columns[name]: 'count(*)'}) }}
from (
    select
        analysed.*,
        {{ local_day('seen.first_at' if part.is_distinct else 'analysed.' ~ part.name) }} as day_number
    from analysed
    {% if part.is_distinct %}
    inner join {{ ref('distinct_values') }} as seen
        on analysed.experiment_key = seen.experiment_key and analysed.user_key = seen.user_key
    where
        seen.part = '{{ part.name }}'
        and seen.first_at is not null
        and analysed.{{ metric.columns[name] }} > 0
    {% else %}
    where analysed.{{ metric.columns.x }} = 1
    {% endif %}
) as firsts
group by experiment_key, variant_key, daily_bucket, day_number
{% endfor %}
{% endfor %}
{% endif %}
