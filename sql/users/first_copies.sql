-- One row per event that may have copies: of the rows that share its user, name and event_id, the earliest.
-- Hashes are far quicker to sort than rows, so they pick the candidates.
{% if context.has_event_ids %}
with hashed as not materialized (
    select
        *,
        {{ id_hash() }} as id_hash
    from {{ ref('events') }} as events
    where event_id is not null
),

seen as (
    select
        id_hash,
        row_number() over (partition by id_hash order by id_hash) as times
    from hashed
),

numbered as (
    select
        events.*,
        {{ copy_number() }} as copy_number
    from hashed as events
    where events.id_hash in (
        select seen.id_hash from seen
        where seen.times = 2
    )
)

select * from numbered
where copy_number = 1
{% endif %}
