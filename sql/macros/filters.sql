{% macro is_named(filter) -%}
({{ 'lower(events.event) in (%s)' % lowered(filter.events) if filter.events }}
{{- ' or ' if filter.events and filter.exact_events }}{{ 'true' if not (filter.events or filter.exact_events) }}
{%- for name in filter.exact_events %}events.event = {{ bind(name) }}{{ ' or ' if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro lowered(texts) -%}
{% for text in texts %}lower({{ bind(text) }}){{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{# Whether a row of the events is one that a filter picks. #}
{% macro picks(filter) -%}
{{ is_named(filter) }}{{ ' and %s' % meets(filter) if filter.has_conditions }}
{%- endmacro %}

{# Whether it meets the filter's conditions, whatever its name. #}
{% macro meets(filter) -%}
{% for test in filter.tests %}{{ passes(test) }}{{ ' and ' if not loop.last or filter.filled }}{% endfor %}
{{- 'events.%s is not null' % filter.filled if filter.filled }}
{%- if filter.either %}({% for each in filter.either %}{{ picks(each) }}{{ ' or ' if not loop.last }}{% endfor %}){% endif %}
{%- endmacro %}

{# A cell such as 03 is a code, and equals no number. #}
{% macro passes(test) -%}
{% if test.operator in ('in', 'not in') -%}
({{ 'not ' if test.operator == 'not in' }}(lower(coalesce(events.{{ test.field }}, '')) in ({{ lowered(test.values) }})
{%- for number in test.numbers %} or coalesce(events.{{ test.number_field }} = {{ bind(number) }} and not regexp_matches(events.{{ test.field }}, '^0[0-9]'), false){% endfor %}))
{%- else -%}
coalesce(events.{{ test.field }} {{ test.operator }} {{ bind(test.values[0]) }}, false)
{%- endif %}
{%- endmacro %}

{# Whether any of some columns has a use for the event. #}
{% macro picks_any(columns) -%}
({% for filter in columns | map(attribute='filter') | unique %}{{ picks(filter) }}{{ ' or ' if not loop.last }}{% endfor %})
{%- endmacro %}
