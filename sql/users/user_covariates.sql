-- One row per analysed user of an experiment with `covariates`: their attributes and their values.
-- view
{% if context.covariate_columns %}
select
    arms.experiment,
    arms.variant,
    cast(user_keys.user_id as varchar) as user_id,
    {% for name in context.covariate_columns + context.outcome_columns.values() | list %}
    user_values.{{ name }},
    {% endfor %}
    user_keys.user_hash
from {{ ref('user_values') }} as user_values
inner join {{ ref('covariate_arms') }} as arms
    on user_values.experiment_key = arms.experiment_key and user_values.variant_key = arms.variant_key
inner join {{ ref('user_keys') }} as user_keys on user_values.user_key = user_keys.user_key
where not user_values.saw_several_variants
{% endif %}
