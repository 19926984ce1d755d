-- One row per experiment with `unit` or `phases`, arm, phase and day: the units that first entered then.
{% if context.has_designs %}
with units as (
    select
        entries.experiment_key,
        entries.variant_key,
        entries.bucket // {{ context.buckets }} as phase,
        min(entries.entered_at) as entered_at,
        count(*) as users,
        count(named.unit) as users_with_unit
    from {{ ref('entries') }} as entries
    inner join {{ ref('entry_units') }} as named
        on entries.experiment_key = named.experiment_key and entries.user_key = named.user_key
    where entries.entered_at is not null and not entries.saw_several_variants
    group by entries.experiment_key, entries.variant_key, entries.bucket, entries.unit_key
),

dated as (
    select
        units.*,
        {{ inside_its_days(local_day('units.entered_at')) }} as day_number
    from units
    inner join {{ ref('analysis_windows') }} as windows on units.experiment_key = windows.experiment_key
)

select
    experiment_key,
    variant_key,
    phase,
    day_number,
    count(*) as units,
    cast(sum(users) as bigint) as users,
    cast(sum(users - users_with_unit) as bigint) as users_without_unit
from dated
group by experiment_key, variant_key, phase, day_number
{% endif %}
