-- One row per assigned user and id whose events count for them in some experiment. Their own is number 0.
{% if context.has_links %}
select
    user_id,
    user_key,
    0 as id_key
from {{ ref('user_keys') }}
union all
select distinct
    user_id,
    user_key,
    id_key
from {{ ref('entry_links') }}
{% endif %}
