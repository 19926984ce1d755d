-- One row per experiment and linked id whose events count there: for whom, and which of their ids it is.
{% if context.has_links %}
select
    experiment_key,
    user_key,
    user_id,
    linked_at,
    cast(dense_rank() over (partition by user_key order by user_id) as integer) as id_key
from {{ ref('assigned_links') }}
where is_counted
{% endif %}
