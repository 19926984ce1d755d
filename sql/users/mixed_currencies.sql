-- One row per metric, measure, experiment and currency: how many amounts, and their size in logarithms.
{% for use in context.amounts_with_currency %}
select
    {{ use.metric.key }} as metric_key,
    entries.experiment_key,
    {{ use.place }} as place,
    events.currency,
    count(*) as amounts,
    avg(events.log_size) as mean_size,
    var_pop(events.log_size) as size_variance
from (
    select
        user_keys.user_key,
        {% if context.has_links %}
        user_keys.id_key,
        {% endif %}
        upper(events.{{ context.currency }}) as currency,
        ln(abs(nullif(events.{{ use.field }}, 0))) as log_size,
        {{ event_instant() }} as happened_at
    from {{ ref('needed_events') }} as events
    inner join {{ keys_of_ids() }} as user_keys on events.user_id = user_keys.user_id
    where
        {{ picks(use.filter) }}
        and events.{{ use.field }} <> 0
        and lower(events.{{ context.currency }}) not in ({{ lowered(context.no_value) }})
) as events
inner join {{ ref('entries') }} as entries
    on
        {{ events_since('entered_at') }}
        and {{ in_window(use.window) }}
{{ own_ids('events') }}
group by entries.experiment_key, events.currency
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
