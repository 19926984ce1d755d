-- One row per experiment, user who was assigned inside its dates, and id that is linked to theirs.
{% if context.has_links %}
with assigned as (
    select
        assignments.experiment_key,
        assignments.user_key,
        user_keys.user_id,
        user_keys.user_hash,
        min(assignments.assigned_at) as assigned_at
    from {{ ref('keyed_assignments') }} as assignments
    inner join {{ ref('user_keys') }} as user_keys on assignments.user_key = user_keys.user_key
    where assignments.is_inside_dates
    group by assignments.experiment_key, assignments.user_key, user_keys.user_id, user_keys.user_hash
),

either_way as (
    select
        anonymous_id as own_id,
        user_id as other_id,
        linked_at
    from {{ ref('links') }}
    union all
    select
        user_id as own_id,
        anonymous_id as other_id,
        linked_at
    from {{ ref('links') }}
)

select
    assigned.experiment_key,
    assigned.user_key,
    either_way.other_id as user_id,
    min(either_way.linked_at) as linked_at,
    twins.user_key as assigned_key,
    -- An id that is itself assigned keeps its events. Any other gives them to the first to enter.
    twins.user_key is null and row_number() over (
        partition by assigned.experiment_key, either_way.other_id
        order by assigned.assigned_at, assigned.user_hash, assigned.user_id
    ) = 1 as is_counted
from assigned
inner join either_way on assigned.user_id = either_way.own_id
left join assigned as twins
    on assigned.experiment_key = twins.experiment_key and either_way.other_id = twins.user_id
group by
    assigned.experiment_key,
    assigned.user_key,
    assigned.user_id,
    assigned.user_hash,
    assigned.assigned_at,
    either_way.other_id,
    twins.user_key
{% endif %}
