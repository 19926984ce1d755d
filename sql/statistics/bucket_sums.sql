-- One row per experiment, arm and bucket of users: the sums that the bootstrap and CUPED take.
select
    {% for name, total in context.regression_sums.items() %}
    coalesce({{ total }}, 0) as {{ name }},
    {% endfor %}
    experiment_key,
    variant_key,
    bucket
from {{ ref('user_values') }}
where not saw_several_variants
group by experiment_key, variant_key, bucket
order by experiment_key, variant_key, bucket
