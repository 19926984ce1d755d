-- One row per experiment: each metric's events under ids that are its users' but for their spelling.
with own as (
    select
        entries.experiment_key,
        user_keys.user_id
    from {{ ref('entries') }} as entries
    inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
    {% if context.has_links %}
    union distinct
    select
        experiment_key,
        user_id
    from {{ ref('assigned_links') }}
    {% endif %}
),

ids as (
    select user_id from {{ ref('id_days') }}
    union distinct
    select user_id from own
),

alike as (
    select
        user_id,
        {{ folded_id('user_id') }} as folded,
        count(*) over (partition by {{ folded_id('user_id') }}) as spellings
    from ids
),

known as (
    select
        own.experiment_key,
        alike.folded,
        count(*) as spellings
    from own
    inner join alike on own.user_id = alike.user_id
    where alike.spellings > 1
    group by own.experiment_key, alike.folded
),

-- Where the experiment's own users have such twins, as with aB3 and Ab3, they are different people.
own_twins as (
    select
        experiment_key,
        sum(spellings - 1) as users
    from known
    group by experiment_key
)

select
    known.experiment_key,
    {% for column in context.id_columns %}
    cast(sum(days.{{ column }}) as bigint) as {{ column }},
    {% endfor %}
    cast(min(own_twins.users) as bigint) as own_twins
from known
inner join own_twins on known.experiment_key = own_twins.experiment_key
inner join alike on known.folded = alike.folded
inner join {{ ref('id_days') }} as days on alike.user_id = days.user_id
inner join {{ ref('result_days') }} as result_days on known.experiment_key = result_days.experiment_key
left join own on known.experiment_key = own.experiment_key and alike.user_id = own.user_id
where
    own.user_id is null
    and coalesce(days.day_number between result_days.first_day and result_days.last_day, true)
group by known.experiment_key
