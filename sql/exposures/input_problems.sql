-- One row per kind of problem that would make every number wrong, with an example.
{% set sources = {'events': ref('events'), 'users': ref('users')} %}
{% set either_way = [('anonymous_id', 'user_id'), ('user_id', 'anonymous_id')] %}
{# The keys are quicker to search, but in a refresh they hold only some experiments' users. #}
{% set assigned = ref('assignments') if context.event_window else ref('user_keys') %}
-- noqa: disable=ambiguous.order_by_limit
-- Any row will do as an example, and the first shared id ends the search.
with assigned_example as (
    select user_id from {{ ref('assignments') }}
    limit 1
)
{% for source, relation in sources.items() %},

{{ source }}_example as (
    select user_id from {{ relation }}
    limit 1
),

{{ source }}_shared as (
    select 1 as is_shared
    from {{ relation }} as candidates
    inner join {{ assigned }} as assigned on candidates.user_id = assigned.user_id
    {% for own, other in either_way if context.has_links and source == 'events' %}
    union all
    select 1 as is_shared
    from {{ relation }} as candidates
    inner join {{ ref('links') }} as links on candidates.user_id = links.{{ other }}
    inner join {{ assigned }} as assigned on links.{{ own }} = assigned.user_id
    {% endfor %}
    limit 1
)
{% endfor %}

{% for source in sources %}
select
    'no_shared_id' as problem,
    '{{ source }}' as place,
    cast(example.user_id as varchar) as user_id,
    cast(assigned_example.user_id as varchar) as other_id
from {{ source }}_example as example
cross join assigned_example
where not exists (select 1 from {{ source }}_shared)
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
{% if context.user_level_fields %}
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
