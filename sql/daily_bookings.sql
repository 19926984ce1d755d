-- One row per metric, arm, bucket, day and kind of booking: what the day adds to the running sums.
-- group: statistics
{% if blueprint.daily_metrics %}
{% macro book(metric, users='0', x='0', y='0', px='0', py='0') -%}
select
    {{ metric.key }} as metric_key,
    experiment_key,
    variant_key,
    daily_bucket,
    day_number,
    {{ users }} as users,
    {{ x }} as x,
    {{ y if metric.columns.y else users }} as y,
    {{ px }} as px,
    {{ py if metric.columns.py else users }} as py
{%- endmacro %}
with analysed as not materialized (
    select
        *,
        bucket // {{ blueprint.buckets // blueprint.daily_buckets }} as daily_bucket
    from {{ ref('user_values') }}
    where not saw_several_variants
)
{% for within, metrics in blueprint.daily_metrics | groupby('within') %},

-- A user is booked on the day of entry or, with a window, on the day that it closes.
users_{{ within }} as (
    select
        {% for metric in metrics %}
        count({{ metric.columns.x }}) as users_{{ metric.key }},
        {% for column in metric.booked_with_user.values() %}
        sum({{ column }}) as {{ column }},
        {% endfor %}
        {% endfor %}
        experiment_key,
        variant_key,
        daily_bucket,
        {{ local_day('(entered_at + %d)' % [within - 1, 0] | max) }} as day_number
    from analysed
    group by experiment_key, variant_key, daily_bucket, day_number
)
{% endfor %}

{% for metric in blueprint.daily_metrics %}
{{ book(metric, 'users_%d' % metric.key, **metric.booked_with_user) }}
from users_{{ metric.within }}
where users_{{ metric.key }} > 0
{% for name, part in metric.booked_with_events.items() %}
union all
{% if part.is_conversion %}
{{ book(metric, x='count(*)') }}
from (
    select
        *,
        {{ local_day(part.name) }} as day_number
    from analysed
    where {{ metric.columns.x }} = 1
) as firsts
group by experiment_key, variant_key, daily_bucket, day_number
{% elif part.is_distinct %}
{{ book(metric, **{name: 'count(*)'}) }}
from (
    select
        analysed.*,
        {{ local_day('seen.first_at') }} as day_number
    from {{ ref('distinct_values') }} as seen
    inner join analysed
        on seen.experiment_key = analysed.experiment_key and seen.user_key = analysed.user_key
    where
        seen.part = '{{ part.name }}'
        and seen.first_at is not null
        and analysed.{{ metric.columns.x }} is not null
) as firsts
group by experiment_key, variant_key, daily_bucket, day_number
{% else %}
{{ book(metric, **{name: part.name}) }}
from {{ ref('daily_events') }}
where {{ part.name }} <> 0
{% endif %}
{% endfor %}
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
{% endif %}
