-- One row per experiment and user: outcome columns, segments and covariates, and any that conflict.
{% if context.user_level_fields %}
with assigned as (
    select
        {% for field in context.assignment_fields %}
        {% if field.is_outcome %}
        min(assignments.{{ field.alias }}) as {{ field.alias }},
        min(coalesce(assignments.{{ field.alias }}, 0)) <> max(coalesce(assignments.{{ field.alias }}, 0))
            as {{ field.alias }}_conflicts,
        {% else %}
        -- Only what was known at entry: later values may be an effect of the variant.
        min(case when assignments.assigned_at = entries.assigned_at then assignments.{{ field.alias }} end)
            as {{ field.alias }},
        min(case when assignments.logged_at is null then assignments.{{ field.alias }} end)
        <> max(case when assignments.logged_at is null then assignments.{{ field.alias }} end)
            as {{ field.alias }}_conflicts,
        {% endif %}
        {% endfor %}
        entries.experiment_key,
        entries.user_key,
        entries.saw_several_variants
    from {{ ref('entries') }} as entries
    inner join {{ ref('keyed_assignments') }} as assignments
        on
            entries.experiment_key = assignments.experiment_key
            and entries.user_key = assignments.user_key
    where assignments.is_inside_dates
    group by entries.experiment_key, entries.user_key, entries.saw_several_variants
),

described as (
    select
        {% for field in context.users_fields %}
        min(users.{{ field.alias }}) as {{ field.alias }},
        min(users.{{ field.alias }}) <> max(users.{{ field.alias }}) as {{ field.alias }}_conflicts,
        {% endfor %}
        user_keys.user_key
    from {{ ref('users') }} as users
    inner join {{ ref('user_keys') }} as user_keys on users.user_id = user_keys.user_id
    group by user_keys.user_key
)

select
    assigned.experiment_key,
    assigned.user_key,
    {% for field in context.user_level_fields %}
    {% if field.sources | length > 1 %}
    coalesce(assigned.{{ field.alias }}, described.{{ field.alias }}) as {{ field.alias }},
    {% else %}
    {{ 'described' if 'users' in field.sources else 'assigned' }}.{{ field.alias }},
    {% endif %}
    {% endfor %}
    case
        when assigned.saw_several_variants then null
        {% for field in context.assignment_fields %}
        when assigned.{{ field.alias }}_conflicts then 'assignments.{{ field.alias }}'
        {% endfor %}
        {% for field in context.users_fields %}
        when described.{{ field.alias }}_conflicts then 'users.{{ field.alias }}'
        {% endfor %}
    end as conflicting_field
from assigned
left join described on assigned.user_key = described.user_key
order by user_key -- noqa: references.qualification
{% endif %}
