-- One row per experiment: each metric's events under ids such as `guest` that are not one of its users'.
{% set is_nobody = 'user_id in (0, -1)' if context.has_numbers_as_ids else is_placeholder('user_id') %}
with nobodies as (
    select * from {{ ref('user_keys') }}
    where {{ is_nobody }}
),

days as (
    select * from {{ ref('id_days') }}
    where {{ is_nobody }}
),

analysed as (
    select
        entries.experiment_key,
        nobodies.user_id
    from {{ ref('entries') }} as entries
    inner join nobodies on entries.user_key = nobodies.user_key
    where not entries.saw_several_variants
)

select
    {% for column in context.id_columns %}
    cast(sum(days.{{ column }}) as bigint) as {{ column }},
    {% endfor %}
    result_days.experiment_key
from days
inner join {{ ref('result_days') }} as result_days
    on coalesce(days.day_number between result_days.first_day and result_days.last_day, true)
left join analysed on result_days.experiment_key = analysed.experiment_key and days.user_id = analysed.user_id
where analysed.user_id is null
group by result_days.experiment_key
