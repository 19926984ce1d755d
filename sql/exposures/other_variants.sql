-- One row per experiment, each of its `interactions`, and analysed user: their variant in that one.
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
    inner join {{ ref('interaction_arms') }} as windows on {{ is_spelt_as('windows') }}
    inner join {{ ref('user_keys') }} as user_keys on assignments.user_id = user_keys.user_id
    where {{ assigned_before('variants_until') }}
    group by windows.experiment_key, windows.dimension_key, user_keys.user_key
)

select
    entries.experiment_key,
    dimensions.dimension_key,
    entries.user_key,
    entries.variant_key,
    entries.bucket,
    case
        when assigned.user_key is null then '{{ context.not_entered }}'
        when assigned.lowest_variant = assigned.highest_variant then assigned.lowest_variant
        else '{{ context.several_variants }}'
    end as segment,
    -- An assignment with no time may have come later.
    assigned.user_key is not null and coalesce(assigned.logged_at >= entries.entered_at, true) as is_later
from {{ ref('entries') }} as entries
inner join {{ ref('dimensions') }} as dimensions on entries.experiment_key = dimensions.experiment_key
left join assigned
    on
        entries.experiment_key = assigned.experiment_key
        and dimensions.dimension_key = assigned.dimension_key
        and entries.user_key = assigned.user_key
        and assigned.inside_dates > 0
where
    dimensions.dimension_key >= {{ context.first_interaction }}
    and entries.entered_at is not null
    and not entries.saw_several_variants
{% endif %}
