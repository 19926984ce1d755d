-- One row per metric, experiment with `unit` or `phases`, arm, phase and day: the same, over buckets.
{% if context.has_designs and context.daily_metrics %}
{% set sums %}(
    select *, daily_bucket // {{ context.daily_buckets }} as phase
    from {{ ref('daily_bucket_sums') }}
    where experiment_key in {{ keys_of_designs() }}
) as bucket_sums{% endset %}
{{ jackknife(sums, 'experiment_key, variant_key, phase, day_number', context.daily_metrics) }}
{% endif %}
