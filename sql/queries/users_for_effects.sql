-- One row per analysed user of one experiment, in an order that makes the first rows a fair sample.
select
    cast(user_keys.user_id as varchar) as user_id,
    arms.variant,
    {% for field in covariates %}
    user_values.{{ field.alias }},
    {% endfor %}
    user_values.{{ outcome }} as outcome
from {{ ref('user_values') }} as user_values
inner join {{ ref('arms') }} as arms
    on user_values.experiment_key = arms.experiment_key and user_values.variant_key = arms.variant_key
inner join {{ ref('user_keys') }} as user_keys on user_values.user_key = user_keys.user_key
where
    arms.experiment = {{ bind(experiment) }}
    and not user_values.saw_several_variants
    and user_values.{{ outcome }} is not null
order by user_keys.user_hash, cast(user_keys.user_id as varchar)
{% if most_users %}
limit {{ most_users }}
{% endif %}
