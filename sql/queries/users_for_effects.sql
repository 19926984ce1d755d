-- One row per analysed user of one experiment, in an order that makes the first rows a fair sample.
select
    user_id,
    variant,
    {% for alias in covariates %}
    {{ alias }},
    {% endfor %}
    {{ outcome }} as outcome
from {{ ref('user_covariates') }}
where experiment = {{ bind(experiment) }} and {{ outcome }} is not null
order by user_hash, user_id
{% if most_users %}
limit {{ most_users }}
{% endif %}
