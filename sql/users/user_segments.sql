-- One row per experiment, user and group that the user is analysed in: everyone, or a segment.
-- view
select
    user_values.*,
    {{ context.everyone }} as dimension_key,
    '' as segment
from {{ ref('user_values') }} as user_values
where not user_values.saw_several_variants
{% for key, field in context.segment_fields.items() %}
union all
select
    user_values.*,
    {{ key }} as dimension_key,
    coalesce(user_values.{{ field.alias }}, '(missing)') as segment
from {{ ref('user_values') }} as user_values
inner join {{ ref('dimensions') }} as dimensions
    on user_values.experiment_key = dimensions.experiment_key and dimensions.dimension_key = {{ key }}
where not user_values.saw_several_variants
{% endfor %}
{% if rows('interaction_arms') %}
union all
select
    user_values.*,
    elsewhere.dimension_key,
    elsewhere.segment
from {{ ref('user_values') }} as user_values
inner join {{ ref('other_variants') }} as elsewhere
    on user_values.experiment_key = elsewhere.experiment_key and user_values.user_key = elsewhere.user_key
{% endif %}
{% if context.first_variants in rows('dimensions') | map(attribute='dimension_key') %}
union all
-- Where many users saw several variants, the verdict must also hold with them kept in their first.
select
    user_values.*,
    {{ context.first_variants }} as dimension_key,
    '' as segment
from {{ ref('user_values') }} as user_values
inner join {{ ref('dimensions') }} as dimensions
    on
        user_values.experiment_key = dimensions.experiment_key
        and dimensions.dimension_key = {{ context.first_variants }}
{% endif %}
{% if context.triggers and not context.enters_at_triggers %}
union all
-- Measured from their assignment like everyone else, so that the effect on them can be scaled to all.
select
    user_values.*,
    {{ context.triggered }} as dimension_key,
    '' as segment
from {{ ref('user_values') }} as user_values
inner join {{ ref('first_triggers') }} as triggers
    on user_values.experiment_key = triggers.experiment_key and user_values.user_key = triggers.user_key
where not user_values.saw_several_variants
{% endif %}
