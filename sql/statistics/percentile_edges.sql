-- One row per percentile metric, segment, arm and edge: the value there, and its last rank.
{% if context.percentile_metrics %}
select
    {{ arm() }},
    edge,
    max(amount) as amount,
    max(last_rank) as last_rank,
    max(case when is_percentile then gap end) as gap
from {{ ref('percentile_ranks') }}
where edge <= {{ context.edges_a_side }}
group by {{ arm() }}, edge
{% endif %}
