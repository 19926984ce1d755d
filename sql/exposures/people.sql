-- One row per linked id and person, who goes by the link's `user_id`. A shared device has several.
-- view
{% if context.has_links %}
select
    anonymous_id as user_id,
    user_id as person
from {{ ref('links') }}
union distinct
select
    user_id,
    user_id as person
from {{ ref('links') }}
{% endif %}
