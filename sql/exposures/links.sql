-- One row per two ids of one person: when the link was first seen, if that is known.
{% if context.has_links %}
with pairs as (
    select
        anonymous_id,
        user_id,
        min(epoch_us(timestamp)) as linked_at,
        count(*) over (partition by anonymous_id) as logins
    from {{ ref('identities') }}
    where
        anonymous_id <> user_id
        and not {{ is_placeholder('anonymous_id') }}
        and not {{ is_placeholder('user_id') }}
        and (timestamp is null or epoch_us(timestamp) < {{ context.links_until or -context.beginning }})
    group by anonymous_id, user_id
)

select
    anonymous_id,
    user_id,
    linked_at
from pairs
-- Such a device is a server's, which would take everyone's events if it entered first.
where logins <= 100
{% endif %}
