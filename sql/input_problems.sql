-- One row per kind of problem that would make every number wrong, with an example.
-- group: entries
{% for source, relation in [('events', ref('events')), ('users', ref('users'))] %}
select
    'no_shared_id' as problem,
    '{{ source }}' as place,
    cast(others.user_id as varchar) as user_id,
    cast(assigned.user_id as varchar) as other_id
from (select user_id from {{ relation }} limit 1) as others
cross join (select user_id from {{ ref('assignments') }} limit 1) as assigned
where not exists (
    select 1
    from (
        select 1 as found
        from {{ relation }} as candidates
        inner join {{ ref('assignments') }} as assignments
            on candidates.user_id = assignments.user_id
        limit 1
    ) as shared
)
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
{% if blueprint.user_level_fields %}
union all
select
    'conflicting_rows' as problem,
    attributes.conflicting_field as place,
    min(cast(user_keys.user_id as varchar)) as user_id,
    null as other_id
from {{ ref('entry_attributes') }} as attributes
inner join {{ ref('user_keys') }} as user_keys on attributes.user_key = user_keys.user_key
where attributes.conflicting_field is not null
group by attributes.conflicting_field
{% endif %}
