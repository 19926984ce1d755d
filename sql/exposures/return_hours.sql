-- One row per experiment and hour: the gaps between users' assignments that begin or end in it.
-- Only for the experiments in which many users saw several variants.
with watched as (
    select assignments.*
    from {{ ref('keyed_assignments') }} as assignments
    inner join {{ ref('dimensions') }} as dimensions on assignments.experiment_key = dimensions.experiment_key
    where
        dimensions.dimension_key = {{ context.first_variants }}
        and assignments.is_followed
        and assignments.logged_at is not null
),

in_order as (
    select
        experiment_key,
        assigned_at,
        assigned_at // 3600000000 as end_hour,
        lag(assigned_at // 3600000000) over by_time as start_hour,
        variant_key <> lag(variant_key) over by_time as is_switch
    from watched
    window by_time as (partition by experiment_key, user_key order by assigned_at, variant_key)
),

edges as (
    select
        experiment_key,
        end_hour as hour_number,
        case when start_hour is null then 1 else 0 end as new_users,
        case when start_hour is null then 0 else -1 end as gap_change,
        case when is_switch then -1 else 0 end as switch_change,
        case when is_switch then assigned_at end as switched_at
    from in_order
    where start_hour is null or start_hour < end_hour
    union all
    select
        experiment_key,
        start_hour as hour_number,
        0 as new_users,
        1 as gap_change,
        case when is_switch then 1 else 0 end as switch_change,
        null as switched_at
    from in_order
    where start_hour < end_hour
)

select
    experiment_key,
    hour_number,
    sum(new_users) as new_users,
    count_if(gap_change = 1) as gaps_begun,
    count_if(gap_change = -1) as gaps_ended,
    count_if(switch_change = 1) as switches_begun,
    count_if(switch_change = -1) as switches_ended,
    coalesce(min(switched_at), 0) as first_switch_at
from edges
group by experiment_key, hour_number
