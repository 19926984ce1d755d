-- One row per percentile metric, segment, arm and threshold: sums over units of their events above it.
{% if context.percentile_metrics %}
-- A threshold is the percentile of a pair of arms together. An arm paired with itself gives its own.
with pairs as (
    select
        {{ segment_key() }},
        one.variant_key,
        other.variant_key as other_key,
        {{ rank_of('one.percentile', '(one.events + other.events)') }} as target_rank,
        one.events + other.events as events
    from {{ ref('percentile_targets') }} as one
    inner join {{ ref('percentile_targets') }} as other using ({{ segment_key() }})
    inner join {{ ref('analysis_windows') }} as windows using (experiment_key)
    where windows.control_key in (one.variant_key, other.variant_key) and one.variant_key <> other.variant_key
),

pooled as (
    select
        {{ segment_key() }},
        pairs.variant_key,
        pairs.other_key,
        pairs.target_rank,
        ranks.amount,
        -- The events at or above each value, ties included, leave the number below it.
        pairs.events - sum(ranks.tied_events) over (
            partition by {{ segment_key() }}, pairs.variant_key, pairs.other_key order by ranks.amount desc
        ) as events_below
    from pairs
    inner join {{ ref('percentile_ranks') }} as ranks using ({{ segment_key() }})
    where ranks.variant_key in (pairs.variant_key, pairs.other_key)
),

thresholds as (
    select
        {{ arm() }},
        other_key,
        max(amount) as threshold
    from pooled
    where events_below < target_rank
    group by {{ arm() }}, other_key
    union all
    select
        {{ arm() }},
        variant_key as other_key,
        amount as threshold
    from {{ ref('percentile_ranks') }}
    where is_percentile
),

per_unit as (
    select
        {{ arm() }},
        thresholds.other_key,
        {% if context.unit_fields %}
        max(coalesce(units.weight, 1)) as weight,
        max(coalesce(units.events, tails.user_events)) as unit_events,
        {% else %}
        1 as weight,
        max(tails.user_events) as unit_events,
        {% endif %}
        cast(sum(tails.events) as double) as above
    from {{ ref('percentile_tails') }} as tails
    inner join thresholds using ({{ arm() }})
    {% if context.unit_fields %}
    left join {{ ref('percentile_units') }} as units using ({{ arm() }}, unit_key) -- noqa: AL05
    {% endif %}
    where tails.amount > thresholds.threshold
    group by {{ arm() }}, thresholds.other_key, tails.unit_key
)

select
    {{ arm() }},
    other_key,
    sum(above) as above,
    sum(weight * weight * above * above) as above_squared,
    sum(weight * weight * above * unit_events) as above_by_events
from per_unit
group by {{ arm() }}, other_key
{% endif %}
