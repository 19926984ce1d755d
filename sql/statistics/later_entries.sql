-- One row per experiment, each of its `interactions`, arm and bucket: who entered that afterwards.
{% if rows('interaction_arms') %}
select
    entries.experiment_key,
    dimensions.dimension_key,
    entries.variant_key,
    entries.bucket // {{ context.buckets }} as phase,
    count(*) as users,
    count_if(elsewhere.user_key is not null and coalesce(elsewhere.logged_at >= entries.entered_at, true))
        as later_users
from {{ ref('entries') }} as entries
inner join {{ ref('dimensions') }} as dimensions
    on
        entries.experiment_key = dimensions.experiment_key
        and dimensions.dimension_key >= {{ context.first_interaction }}
left join {{ ref('other_variants') }} as elsewhere
    on
        entries.experiment_key = elsewhere.experiment_key
        and dimensions.dimension_key = elsewhere.dimension_key
        and entries.user_key = elsewhere.user_key
where entries.entered_at is not null and not entries.saw_several_variants
group by
    entries.experiment_key, dimensions.dimension_key, entries.variant_key, phase,
    {{ daily_bucket('entries') }}
{% endif %}
