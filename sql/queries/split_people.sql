-- One row per experiment: the people with several assigned ids, and those whose ids got different variants.
with assigned as (
    select
        entries.experiment_key,
        min(entries.variant_key) <> max(entries.variant_key) as is_split
    from {{ ref('entries') }} as entries
    inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
    inner join {{ ref('people') }} as people on user_keys.user_id = people.user_id
    where entries.assigned_at is not null
    group by entries.experiment_key, people.person
    having count(*) > 1
)

select
    experiment_key,
    count(*) as several_ids,
    count(case when is_split then 1 end) as several_variants
from assigned
group by experiment_key
