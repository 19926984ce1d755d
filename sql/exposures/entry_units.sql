-- One row per user of an experiment with `unit` or `phases`: what was randomised, and in which phase.
{% if context.has_designs %}
with assigned as (
    select
        assignments.experiment_key,
        assignments.user_key,
        assignments.bucket,
        first_phase.unit_field,
        {% for field in context.unit_fields if 'assignments' in field.sources %}
        min(case
            when assignments.is_inside_dates and assignments.{{ field.alias }} is not null
                then { 'since': assignments.assigned_at, 'unit': assignments.{{ field.alias }} }
        end) as {{ field.alias }},
        {% endfor %}
        min(assignments.assigned_at) as randomised_at,
        min(case when assignments.is_followed then assignments.variant_key end) as lowest_variant,
        max(case when assignments.is_followed then assignments.variant_key end) as highest_variant
    from {{ ref('keyed_assignments') }} as assignments
    inner join {{ ref('entry_phases') }} as first_phase
        on assignments.experiment_key = first_phase.experiment_key and first_phase.phase = 0
    where assignments.is_inside_dates or assignments.assigned_at >= first_phase.starts_at
    group by assignments.experiment_key, assignments.user_key, assignments.bucket, first_phase.unit_field
),

{% if context.unit_fields %}
described as (
    select
        {% for field in context.unit_fields if 'users' in field.sources %}
        min(users.{{ field.alias }}) as {{ field.alias }},
        {% endfor %}
        user_keys.user_key
    from {{ ref('users') }} as users
    inner join {{ ref('user_keys') }} as user_keys on users.user_id = user_keys.user_id
    group by user_keys.user_key
),

named as (
    select
        assigned.*,
        case assigned.unit_field
            {% for field in context.unit_fields %}
            {% set logged = 'assigned.%s.unit' % field.alias if 'assignments' in field.sources else 'null' %}
            {% set listed = 'described.' ~ field.alias if 'users' in field.sources else 'null' %}
            when {{ bind(field.alias) }} then coalesce({{ logged }}, {{ listed }})
            {% endfor %}
        end as unit,
        -- A user who saw several variants is left out alone, and does not take the unit along.
        case when assigned.lowest_variant = assigned.highest_variant then assigned.lowest_variant end
            as own_variant
    from assigned
    left join described on assigned.user_key = described.user_key
),

units as (
    select
        experiment_key,
        unit,
        min(user_key) as unit_key,
        -- Those who join an account later get the variant that its first user drew.
        min(randomised_at) as randomised_at,
        min(own_variant) <> max(own_variant) as is_mixed,
        {{ bucket_of(hash_of('unit')) }} as bucket
    from named
    where unit is not null
    group by experiment_key, unit
),

{% endif %}
placed as (
    {% if context.unit_fields %}
    select
        named.experiment_key,
        named.user_key,
        named.unit,
        coalesce(units.unit_key, named.user_key) as unit_key,
        coalesce(units.randomised_at, named.randomised_at) as randomised_at,
        coalesce(units.bucket, named.bucket) as bucket,
        coalesce(units.is_mixed, false) as is_mixed
    from named
    left join units on named.experiment_key = units.experiment_key and named.unit = units.unit
    {% else %}
    select
        experiment_key,
        user_key,
        cast(null as varchar) as unit,
        user_key as unit_key,
        randomised_at,
        bucket,
        false as is_mixed
    from assigned
    {% endif %}
)

select
    placed.experiment_key,
    placed.user_key,
    placed.unit,
    placed.unit_key,
    placed.randomised_at,
    placed.is_mixed,
    phases.phase,
    -- Each phase has buckets of its own, so every sum by bucket is also a sum by phase.
    phases.phase * {{ context.buckets }} + placed.bucket as bucket
from placed
inner join {{ ref('entry_phases') }} as phases
    on
        placed.experiment_key = phases.experiment_key
        and placed.randomised_at >= phases.starts_at
        and placed.randomised_at < phases.ends_at
order by user_key -- noqa: references.qualification
{% endif %}
