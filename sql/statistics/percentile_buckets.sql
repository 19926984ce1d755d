-- One row per percentile metric, arm, bucket and edge: the events that the bootstrap resamples.
{% if context.percentile_metrics %}
{% set merged = context.buckets // context.percentile_buckets %}
select
    metric_key,
    experiment_key,
    variant_key,
    tails.bucket // {{ merged }} as percentile_bucket,
    ranks.edge,
    cast(sum(tails.events) as bigint) as events
from {{ ref('percentile_tails') }} as tails
inner join {{ ref('percentile_ranks') }} as ranks using ({{ arm() }}, amount)
where dimension_key = {{ context.everyone }} and ranks.edge > -{{ context.edges_a_side }}
group by metric_key, experiment_key, variant_key, percentile_bucket, ranks.edge
{% for metric in context.percentile_metrics %}
union all
-- The lowest edge holds all of a bucket's events.
select
    {{ metric.key }} as metric_key,
    experiment_key,
    variant_key,
    bucket // {{ merged }} as percentile_bucket,
    -{{ context.edges_a_side }} as edge,
    cast(sum({{ metric.columns.x }}) as bigint) as events
from {{ ref('user_values') }}
where not saw_several_variants and {{ metric.columns.x }} > 0
group by experiment_key, variant_key, percentile_bucket
{% endfor %}
{% endif %}
