-- One row per experiment and user: when the user entered, in which variant, and their pre-period.
-- by user: keyed_assignments, entry_units, first_triggers
with per_user as (
    select
        experiment_key,
        user_key,
        bucket,
        min(assigned_at) as first_assigned_at,
        min(variant_key) as any_variant,
        min(case when is_inside_dates then assigned_at end) as first_inside_at,
        min(case when is_followed then variant_key end) as lowest_variant,
        max(case when is_followed then variant_key end) as highest_variant
    from {{ ref('keyed_assignments') }}
    group by experiment_key, user_key, bucket
),

first_variants as (
    select
        per_user.experiment_key,
        per_user.user_key,
        -- Where two variants come at the same instant, the bucket is a fair coin.
        case
            when per_user.bucket % 2 = 0 then min(assignments.variant_key)
            else max(assignments.variant_key)
        end as variant_key
    from {{ ref('keyed_assignments') }} as assignments
    inner join per_user
        on
            assignments.experiment_key = per_user.experiment_key
            and assignments.user_key = per_user.user_key
            and assignments.assigned_at = per_user.first_inside_at
    where per_user.lowest_variant <> per_user.highest_variant
    group by per_user.experiment_key, per_user.user_key, per_user.bucket
)

select
    per_user.experiment_key,
    per_user.user_key,
    {% if context.has_designs %}
    coalesce(units.unit_key, per_user.user_key) as unit_key,
    coalesce(units.bucket, per_user.bucket) as bucket,
    {% else %}
    per_user.bucket,
    {% endif %}
    per_user.first_inside_at as assigned_at,
    {% if context.enters_at_triggers %}
    case
        when windows.trigger_key >= 0 then triggers.triggered_at
        else per_user.first_inside_at - windows.entry_lag
    end as entered_at,
    {% else %}
    per_user.first_inside_at - windows.entry_lag as entered_at,
    {% endif %}
    -- The pre-period ends at the first assignment, even one before the start: it must be untreated.
    per_user.first_assigned_at - windows.entry_lag as pre_period_until,
    windows.events_until,
    per_user.first_assigned_at - windows.entry_lag - windows.lookback as pre_period_from,
    coalesce(first_variants.variant_key, per_user.lowest_variant, per_user.any_variant)
        as variant_key,
    first_variants.variant_key is not null
    {% if context.has_designs %}
    or (coalesce(units.is_mixed, false) and per_user.first_inside_at is not null)
    {% endif %}
        as saw_several_variants
from per_user
inner join {{ ref('analysis_windows') }} as windows on per_user.experiment_key = windows.experiment_key
left join first_variants
    on
        per_user.experiment_key = first_variants.experiment_key
        and per_user.user_key = first_variants.user_key
{% if context.has_designs %}
left join {{ ref('entry_units') }} as units
    on per_user.experiment_key = units.experiment_key and per_user.user_key = units.user_key
{% endif %}
{% if context.enters_at_triggers %}
left join {{ ref('first_triggers') }} as triggers
    on per_user.experiment_key = triggers.experiment_key and per_user.user_key = triggers.user_key
{% endif %}
-- In the order of the events, so that joins to them read memory in order.
order by user_key -- noqa: references.qualification
