-- One row per experiment, arm, bucket, day and slice of users: what one source adds to the daily sums.
select
    {% for column, added in source.added.items() %}
    cast(coalesce({{ added }}, 0) as double) as {{ column }},
    {% endfor %}
    experiment_key,
    variant_key,
    daily_bucket as bucket,
    day_number
{% if source.growth == 'at_once' %}
from (
    -- A user joins on the day of entry, or on the day that their window begins or closes.
    select
        *,
        {{ daily_bucket('user_values') }} as daily_bucket,
        {{ local_day('entered_at + %d' % [source.wait - 1, 0] | max) }} as day_number
    from {{ ref('user_values') }} as user_values
    where not saw_several_variants
) as joining
{% elif source.growth == 'by_sums' %}
from {{ ref('daily_totals') }}
{% elif source.growth == 'by_firsts' %}
from {{ ref('daily_firsts') }}
{% else %}
from {{ ref('daily_changes') }}
{% endif %}
where experiment_key between {{ keys[0] }} and {{ keys[1] }}
{% if source.growth == 'at_once' %}
group by experiment_key, variant_key, daily_bucket, day_number
{% endif %}
