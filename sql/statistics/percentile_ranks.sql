-- One row per percentile metric, segment, arm and value near the percentile: its ranks and its edge.
{% if context.percentile_metrics %}
with counted as (
    select
        {{ arm() }},
        amount,
        cast(sum(events) as bigint) as tied_events
    from {{ ref('percentile_tails') }}
    group by {{ arm() }}, amount
),

ranked as (
    select
        {{ arm() }},
        counted.amount,
        counted.tied_events,
        targets.target_rank,
        targets.rank_step,
        targets.events + 1 - cast(sum(counted.tied_events) over from_top as bigint) as first_rank,
        greatest(
            coalesce(lag(counted.amount) over from_top - counted.amount, 0),
            coalesce(counted.amount - lead(counted.amount) over from_top, 0)
        ) as gap
    from counted
    inner join {{ ref('percentile_targets') }} as targets using ({{ arm() }})
    window from_top as (partition by {{ arm() }} order by counted.amount desc)
)

select
    {{ arm() }},
    amount,
    tied_events,
    gap,
    first_rank + tied_events - 1 as last_rank,
    target_rank between first_rank and first_rank + tied_events - 1 as is_percentile,
    -- Edge j is the value at rank target_rank + j * rank_step; a value goes to the first edge not below it.
    cast(least(
        greatest(ceil((first_rank - target_rank) / rank_step), -{{ context.edges_a_side }}),
        {{ context.edges_a_side + 1 }}
    ) as integer) as edge
from ranked
{% endif %}
