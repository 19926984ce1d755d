-- One row per experiment and analysed user, with a column for each metric.
-- view
select
    arms.experiment,
    arms.variant,
    cast(user_values.user_id as varchar) as user_id,
    {% for output in context.user_columns %}
    {{ output.sql }} as {{ identifier(output.column.name) }},
    {% endfor %}
    make_timestamp(nullif(user_values.entered_at, {{ context.beginning }})) as entered_at
from {{ ref('user_values') }} as user_values
inner join {{ ref('arms') }} as arms
    on user_values.experiment_key = arms.experiment_key and user_values.variant_key = arms.variant_key
where not user_values.saw_several_variants
