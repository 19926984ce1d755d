-- One row per experiment, each of its `interactions`, and user assigned in that: their variant there.
{% if rows('interaction_arms') %}
with assigned as (
    select
        windows.experiment_key,
        windows.dimension_key,
        user_keys.user_key,
        min(windows.segment) as lowest_variant,
        max(windows.segment) as highest_variant,
        min(epoch_us(assignments.timestamp)) as logged_at,
        count_if({{ assigned_before('entries_until') }}) as inside_dates
    from {{ ref('assignments') }} as assignments
    inner join {{ ref('interaction_arms') }} as windows
        on
            assignments.experiment = windows.experiment_spelling
            and assignments.variant = windows.variant_spelling
    inner join {{ ref('user_keys') }} as user_keys on assignments.user_id = user_keys.user_id
    where {{ assigned_before('variants_until') }}
    group by windows.experiment_key, windows.dimension_key, user_keys.user_key
)

select
    experiment_key,
    dimension_key,
    user_key,
    logged_at,
    case when lowest_variant = highest_variant then lowest_variant else '{{ context.several_variants }}' end
        as segment
from assigned
where inside_dates > 0
{% endif %}
