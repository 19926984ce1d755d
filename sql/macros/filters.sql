{% macro is_named(signal) -%}
({{ 'lower(events.event) in (%s)' % lowered(signal.events) if signal.events }}
{{- ' or ' if signal.events and signal.exact_events }}
{%- for name in signal.exact_events %}events.event = {{ bind(name) }}{{ ' or ' if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro lowered(texts) -%}
{% for text in texts %}lower({{ bind(text) }}){{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{# Whether a row of the events is one that a signal picks. #}
{% macro picks(signal) -%}
{{ is_named(signal) }}{% for test in signal.tests %} and {{ passes(test) }}{% endfor %}
{%- endmacro %}

{% macro passes(test) -%}
{% if test.operator in ('in', 'not in') -%}
lower(coalesce(events.{{ test.field }}, '')) {{ test.operator }} ({{ lowered(test.values) }})
{%- else -%}
coalesce(events.{{ test.field }} {{ test.operator }} {{ bind(test.values[0]) }}, false)
{%- endif %}
{%- endmacro %}

{# Whether a row of `metric_events` is one that a signal counts. #}
{% macro is_flagged(signal) -%}
{% if signal.bit %}(events.{{ signal.name }} & {{ signal.bit }}) > 0{% else %}events.{{ signal.name }} is not null{% endif %}
{%- endmacro %}

{# What a row of `metric_events` adds to a total. #}
{% macro amount(signal) -%}
{{ 'events.' ~ signal.name if signal.kind == 'sum' else 'cast(%s as double)' % is_flagged(signal) }}
{%- endmacro %}

{# A column of the user's totals as a number: its amount, whether it is set, or whether above 0. #}
{% macro read(column, reading) -%}
{% if reading == 'is_set' %}cast(totals.{{ column }} is not null as double)
{%- elif reading == 'is_positive' %}cast(coalesce(totals.{{ column }}, 0) > 0 as double)
{%- else %}coalesce(totals.{{ column }}, 0)
{%- endif %}
{%- endmacro %}
