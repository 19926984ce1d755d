-- One row per experiment and user: each metric's value. No events is 0; an open window is NULL.
-- group: users
-- view
select
    totals.*,
    {% for metric in blueprint.metrics %}
    {% for name, column, reading in metric.readings %}
    {% if metric.after or metric.within %}
    case when {{ window_closed(metric, 'totals') }} then {{ read(column, reading) }} end
    {% else %}
    {{ read(column, reading) }}
    {% endif %}
        as uncapped_{{ name }},
    {% endfor %}
    {% endfor %}
    spans.events_until
from {{ ref('user_totals') }} as totals
inner join {{ ref('spans') }} as spans on totals.experiment_key = spans.experiment_key
