-- One row per experiment and variant that its `split` leaves out: the users who were assigned to it.
{% if rows('arms') | selectattr('is_ignored') | list %}
select
    arm_keys.experiment_key,
    arm_keys.variant_key,
    count(distinct assignments.user_id) as assigned,
    count(distinct case when {{ assigned_before('entries_until') }} then assignments.user_id end) as ignored
from {{ ref('assignments') }} as assignments
inner join {{ ref('arm_keys') }} as arm_keys on {{ is_spelt_as('arm_keys') }}
inner join {{ ref('analysis_windows') }} as windows on arm_keys.experiment_key = windows.experiment_key
where arm_keys.is_ignored
group by arm_keys.experiment_key, arm_keys.variant_key
{% endif %}
