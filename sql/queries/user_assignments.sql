-- One row per assignment of one user to one experiment, those that are ignored included.
select
    arms.variant,
    arms.is_ignored,
    epoch_us(assignments.timestamp) as logged_at,
    {{ assigned_before('entries_until') }} as is_inside_dates,
    {{ assigned_before('variants_until') }} as is_followed
from {{ ref('assignments') }} as assignments
inner join {{ ref('arm_keys') }} as arm_keys on {{ is_spelt_as('arm_keys') }}
inner join {{ ref('arms') }} as arms
    on arm_keys.experiment_key = arms.experiment_key and arm_keys.variant_key = arms.variant_key
inner join {{ ref('analysis_windows') }} as windows on arms.experiment_key = windows.experiment_key
where
    arms.experiment_key = {{ bind(experiment_key) }}
    and cast(assignments.user_id as varchar) = {{ bind(user_id) }}
order by {{ assignment_time() }}, arms.variant
