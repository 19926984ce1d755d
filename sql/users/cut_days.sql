-- One row per entry and user-day whose events lie on both sides of the entry or of a window's edge.
-- by user: entries, user_keys, entry_ids, keyed_user_days
{% if context.adds_up_days %}
select
    entries.experiment_key,
    entries.user_key,
    days.day_number,
    ids.user_id,
    {% if context.has_links %}
    greatest(entries.pre_period_from, ids.counts_from) as pre_period_from,
    {% else %}
    entries.pre_period_from,
    {% endif %}
    entries.pre_period_until,
    entries.entered_at,
    entries.events_until
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
{% if context.has_links %}
{{ own_ids('days', 'last_at') }}
{% else %}
inner join {{ ref('user_keys') }} as ids on entries.user_key = ids.user_key
{% endif %}
where entries.entered_at is not null and {{ is_cut(context.window_edges) }}
{% endif %}
