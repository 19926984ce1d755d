-- One row per experiment, each of its `interactions`, arm and bucket: who entered that afterwards.
{% if rows('interaction_arms') %}
select
    experiment_key,
    dimension_key,
    variant_key,
    bucket // {{ context.buckets }} as phase,
    count(*) as users,
    count_if(is_later) as later_users
from {{ ref('other_variants') }} as entries
group by experiment_key, dimension_key, variant_key, phase, {{ daily_bucket('entries') }}
{% endif %}
