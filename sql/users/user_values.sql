-- One row per experiment and user: the values that are analysed, with caps applied.
-- group: users
-- view
select
    {% for metric in context.metrics %}
    {% for name, column in metric.columns.items() if column %}
    {% if metric.cap and name in metric.capped %}
    {% set per = metric.columns[name | replace('x', 'y')] %}
    -- A ratio's cap is on the user's own ratio: a cap on the numerator alone would bias it.
    {% set cap = 'caps_%d.cap' % metric.key %}
    case
        when uncapped.uncapped_{{ column }}{{ ' / nullif(uncapped.uncapped_%s, 0)' % per if per }} > {{ cap }}
            then {{ cap }}{{ ' * uncapped.uncapped_%s' % per if per }}
        else uncapped.uncapped_{{ column }}
    end as {{ column }},
    {% else %}
    uncapped.uncapped_{{ column }} as {{ column }},
    {% endif %}
    {% endfor %}
    {% endfor %}
    uncapped.*
from {{ ref('uncapped_values') }} as uncapped
{% for metric in context.metrics if metric.cap %}
left join {{ ref('caps') }} as caps_{{ metric.key }}
    on
        uncapped.experiment_key = caps_{{ metric.key }}.experiment_key
        and caps_{{ metric.key }}.metric_key = {{ metric.key }}
{% endfor %}
