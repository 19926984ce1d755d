-- One row if an id is not assigned in one experiment, but its events count for a user who is.
select user_keys.user_id
from {{ ref('entry_links') }} as links
inner join {{ ref('user_keys') }} as user_keys on links.user_key = user_keys.user_key
where links.experiment_key = {{ bind(experiment_key) }} and links.user_id = {{ bind(user_id) }}
