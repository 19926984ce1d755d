-- One row: whether any ids of the events and the assignments call for a closer look.
with logged as (
    select user_id from {{ ref('user_keys') }}
    {% if context.counted_events %}
    union all
    select user_id from {{ ref('user_days') if context.adds_up_days else ref('measured_events') }}
    {% endif %}
    {% if context.users_outcomes %}
    union all
    select user_id from {{ ref('users') }}
    {% endif %}
    {% if context.has_links %}
    union all
    select user_id from {{ ref('assigned_links') }}
    {% endif %}
)
{% if context.has_numbers_as_ids %}

select
    max(user_id) >= {{ 10 ** 15 }}
    or (min(user_id) < {{ 10 ** 8 }} and max(user_id) >= {{ 10 ** 8 }}) as has_kinds,
    false as has_twins,
    min(user_id) <= 0 as has_placeholders
from logged
{% else %},

ids as (
    select distinct cast(user_id as varchar) as user_id from logged
)

select
    count(distinct {{ kind_of_id('user_id') }}) > 1 as has_kinds,
    count(distinct {{ folded_id('user_id') }}) < count(*) as has_twins,
    count_if({{ is_placeholder('user_id') }}) > 0 as has_placeholders
from ids
{% endif %}
