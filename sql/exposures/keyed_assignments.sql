-- One row per assignment to an arm, with keys for names.
select
    user_keys.user_key,
    user_keys.bucket,
    arm_keys.experiment_key,
    arm_keys.variant_key,
    {% for field in context.assignment_fields %}
    assignments.{{ field.alias }},
    {% endfor %}
    epoch_us(assignments.timestamp) as logged_at,
    {{ assignment_time() }} as assigned_at,
    {{ assigned_before('entries_until') }} as is_inside_dates,
    -- In the follow-up nobody enters, but a change of variant still counts.
    {{ assigned_before('variants_until') }} as is_followed
from {{ ref('assignments') }} as assignments
inner join {{ ref('arm_keys') }} as arm_keys on {{ is_spelt_as('arm_keys') }}
inner join {{ ref('user_keys') }} as user_keys on assignments.user_id = user_keys.user_id
inner join {{ ref('analysis_windows') }} as windows on arm_keys.experiment_key = windows.experiment_key
where not arm_keys.is_ignored
order by user_key -- noqa: references.qualification
