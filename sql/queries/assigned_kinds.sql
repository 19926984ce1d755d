-- One row per kind of id in the events: the share of those ids that any experiment has assigned.
with logged as (
    select distinct user_id from {{ ref('events') }}
),

assigned as (
    select distinct user_id from {{ ref('assignments') }}
)

select
    {{ kind_of_id('cast(logged.user_id as varchar)') }} as id_kind,
    count(assigned.user_id) / count(*) as assigned_share
from logged
left join assigned on logged.user_id = assigned.user_id
group by id_kind
