-- One row per experiment and user who entered: their totals after entry and in the pre-period.
-- by user: entries, user_keys, entry_activity, entry_attributes
{% if context.totals %}
with totals as (
    select
        {% for total in context.totals %}
        {{ over_activity(total) }} as {{ total.name }},
        {% endfor %}
        activity.experiment_key,
        activity.user_key
    from {{ ref('entry_activity') }} as activity
    group by activity.experiment_key, activity.user_key
)

{% endif %}
select
    entries.experiment_key,
    entries.variant_key,
    entries.user_key,
    user_keys.user_id,
    {% if context.has_designs %}
    entries.unit_key,
    {% endif %}
    entries.bucket,
    entries.entered_at,
    entries.events_until,
    {% for total in context.totals %}
    totals.{{ total.name }},
    {% endfor %}
    {% for field in context.user_level_fields %}
    attributes.{{ field.alias }},
    {% endfor %}
    entries.saw_several_variants
from {{ ref('entries') }} as entries
inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
{% if context.totals %}
left join totals on entries.experiment_key = totals.experiment_key and entries.user_key = totals.user_key
{% endif %}
{% if context.user_level_fields %}
left join {{ ref('entry_attributes') }} as attributes
    on entries.experiment_key = attributes.experiment_key and entries.user_key = attributes.user_key
{% endif %}
where entries.entered_at is not null
