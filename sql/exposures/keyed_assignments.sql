-- One row per assignment, with keys for names. One with no time happens at the start.
with keyed as (
    select
        user_keys.user_key,
        user_keys.bucket,
        arm_keys.experiment_key,
        arm_keys.variant_key,
        {% for field in context.assignment_fields %}
        assignments.{{ field.alias }},
        {% endfor %}
        epoch_us(assignments.timestamp) as logged_at
    from {{ ref('assignments') }} as assignments
    inner join {{ ref('arm_keys') }} as arm_keys
        on
            assignments.experiment = arm_keys.experiment_spelling
            and assignments.variant = arm_keys.variant_spelling
    inner join {{ ref('user_keys') }} as user_keys on assignments.user_id = user_keys.user_id
)

select
    keyed.*,
    coalesce(keyed.logged_at, windows.entries_from) as assigned_at,
    coalesce(keyed.logged_at, windows.entries_from) >= windows.entries_from
    and coalesce(keyed.logged_at, windows.entries_from) < windows.entries_until as is_inside_dates
from keyed
inner join {{ ref('analysis_windows') }} as windows on keyed.experiment_key = windows.experiment_key
order by user_key -- noqa: references.qualification
