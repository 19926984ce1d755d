-- One row per experiment, arm, bucket, day and source of change: what it adds to each running sum.
-- view
{% for wait, added in context.added_on_joining.items() %}
-- A user joins on the day of entry, or on the day that their window begins or closes.
select
    {{ daily_sums(added) }},
    experiment_key,
    variant_key,
    daily_bucket,
    day_number
from (
    select
        *,
        {{ daily_bucket('user_values') }} as daily_bucket,
        {{ local_day('entered_at + %d' % [wait - 1, 0] | max) }} as day_number
    from {{ ref('user_values') }} as user_values
    where not saw_several_variants
) as joining
group by experiment_key, variant_key, daily_bucket, day_number
{{ 'union all' if not loop.last or context.added_later }}
{% endfor %}
{% for model, added in context.added_later.items() %}
select
    {{ daily_sums(added) }},
    experiment_key,
    variant_key,
    daily_bucket,
    day_number
{% if model == 'daily_totals' %}
from {{ ref('daily_totals') }}
{% elif model == 'daily_firsts' %}
from {{ ref('daily_firsts') }}
{% else %}
from {{ ref('daily_changes') }}
{% endif %}
{{ 'union all' if not loop.last }}
{% endfor %}
