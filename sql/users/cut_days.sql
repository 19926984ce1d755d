-- One row per entry and user-day whose events lie on both sides of the entry or of a window's edge.
-- by user: entries, user_keys, entry_ids, keyed_user_days
{% if context.adds_up_days %}
{% set since = 'entries.pre_period_from' %}
{% set since = 'greatest(%s, ids.counts_from)' % since if context.has_links else since %}
select
    entries.experiment_key,
    user_keys.user_id,
    {% if context.has_links %}
    ids.user_id as logged_id,
    {% endif %}
    days.day_number,
    {{ since }} as pre_period_from, -- noqa: aliasing.self_alias.column
    entries.pre_period_until,
    entries.entered_at,
    entries.events_until,
    -- An edge that moves outside the day, as the end of the data does, cuts nothing else.
    hash(hash(
        {% for edge in [since] + context.window_edges[1:] %}
        least(greatest({{ edge }}, days.first_at), days.last_at + 1),
        {% endfor %}
        {{ 'ids.user_id, ' if context.has_links }}user_keys.user_id
    )) as cut_hash
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
{{ own_ids('days', 'last_at') }}
where entries.entered_at is not null and {{ is_cut(context.window_edges) }}
{% endif %}
