-- One row per id that is linked to one user's: whom its events count for in one experiment, and since when.
select
    links.user_id,
    links.linked_at,
    links.is_counted,
    ids.counts_from,
    coalesce(owners.user_id, links.user_id) as counts_for
from {{ ref('assigned_links') }} as links
left join {{ ref('entry_ids') }} as ids
    on links.experiment_key = ids.experiment_key and links.user_id = ids.user_id and ids.id_key > 0
left join {{ ref('user_keys') }} as owners on ids.user_key = owners.user_key
where links.experiment_key = {{ bind(experiment_key) }} and links.user_key = {{ bind(user_key) }}
order by links.user_id
