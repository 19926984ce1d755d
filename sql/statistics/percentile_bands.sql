-- One row per percentile metric and segment: the range of values that could be any arm's percentile.
{% if context.percentile_metrics %}
with histogram as (
    select
        {{ arm() }},
        -- Any rising function will do: bins only spare the sort of the values far from the percentile.
        floor(sign(observed) * ln(1 + abs(observed) * 1e6) * 64) as bin,
        count(*) as events,
        min(observed) as lowest,
        max(observed) as highest
    from {{ ref('percentile_events') }}
    group by {{ arm() }}, bin
),

ranked as (
    select
        *,
        sum(events) over (partition by {{ arm() }} order by bin) as events_up_to,
        -- One value more on each side shows the gap to a tie's neighbours.
        coalesce(lag(highest) over (partition by {{ arm() }} order by bin), lowest) as value_before,
        coalesce(lead(lowest) over (partition by {{ arm() }} order by bin), highest) as value_after
    from histogram
)

select
    {{ segment_key() }},
    min(ranked.value_before) as band_low,
    max(ranked.value_after) as band_high
from ranked
inner join {{ ref('percentile_targets') }} as targets using ({{ arm() }})
where
    ranked.events_up_to >= targets.target_rank - {{ context.edges_a_side }} * targets.rank_step
    and ranked.events_up_to - ranked.events
    < targets.target_rank + {{ context.edges_a_side }} * targets.rank_step
group by {{ segment_key() }}
{% endif %}
