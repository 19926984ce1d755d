-- One row per entry and user-day whose events lie on both sides of the entry or of a window's edge.
-- by user: entries, user_keys, keyed_user_days
{% if context.adds_up_days %}
select
    entries.experiment_key,
    entries.user_key,
    user_keys.user_id,
    days.day_number,
    entries.pre_period_from,
    entries.pre_period_until,
    entries.entered_at,
    entries.events_until,
    case
        when days.first_at < entries.entered_at and not entries.saw_several_variants then entries.entered_at
    end as cut_by_entry_at
from {{ ref('keyed_user_days') }} as days
inner join {{ ref('entries') }} as entries on days.user_key = entries.user_key
inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
where entries.entered_at is not null and {{ is_cut(context.window_edges) }}
{% endif %}
