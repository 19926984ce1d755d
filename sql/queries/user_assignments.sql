-- One row per assignment of one user to one experiment.
select
    arms.variant,
    assignments.logged_at,
    assignments.is_inside_dates
from {{ ref('keyed_assignments') }} as assignments
inner join {{ ref('arms') }} as arms
    on assignments.experiment_key = arms.experiment_key and assignments.variant_key = arms.variant_key
where assignments.experiment_key = {{ bind(experiment_key) }} and assignments.user_key = {{ bind(user_key) }}
order by assignments.assigned_at, arms.variant
