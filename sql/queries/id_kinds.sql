-- One row per experiment and kind of id in its events: its users of that kind, and each metric's daily ids.
-- An id that has a link is of the kind `linked`: whose it is, is known.
with ids as (
    select user_id from {{ ref('id_days') }}
    union distinct
    select user_id from {{ ref('user_keys') }}
),

{% if context.has_links %}
linked as (
    select distinct user_id from {{ ref('people') }}
),

{% endif %}
kinds as (
    select
        ids.user_id,
        {{ kind_of_id('cast(ids.user_id as varchar)') }} as kind,
        {{ 'linked.user_id is not null' if context.has_links else 'false' }} as is_linked
    from ids
    {% if context.has_links %}
    left join linked on ids.user_id = linked.user_id
    {% endif %}
),

by_day as (
    select
        {% for column in context.id_columns %}
        count_if(days.{{ column }} > 0) as {{ column }},
        {% endfor %}
        days.day_number,
        case when kinds.is_linked and days.user_rows = 0 then 'linked' else kinds.kind end as id_kind
    from {{ ref('id_days') }} as days
    inner join kinds on days.user_id = kinds.user_id
    group by days.day_number, id_kind
),

assigned as (
    select
        entries.experiment_key,
        kinds.kind,
        count(*) as users
    from {{ ref('entries') }} as entries
    inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
    inner join kinds on user_keys.user_id = kinds.user_id
    group by entries.experiment_key, kinds.kind
)

select
    result_days.experiment_key,
    by_day.id_kind,
    {% for column in context.id_columns %}
    cast(sum(by_day.{{ column }}) as bigint) as {{ column }},
    {% endfor %}
    coalesce(min(assigned.users), 0) as users
from by_day
inner join {{ ref('result_days') }} as result_days
    on coalesce(by_day.day_number between result_days.first_day and result_days.last_day, true)
left join assigned on result_days.experiment_key = assigned.experiment_key and by_day.id_kind = assigned.kind
group by result_days.experiment_key, by_day.id_kind
