{# Instants are microseconds since 1970 in UTC, and days are whole numbers, in every engine. #}

{# The day of an instant in the project's time zone. #}
{% macro local_day(instant) -%}
cast(({{ instant }}
{%- for change in rows('clock_changes') if change.shift %} + {{ change.shift }} * cast({{ instant }} >= {{ change.since }} as bigint)
{%- endfor %}) // 86400000000 as integer)
{%- endmacro %}

{# A day, kept inside the experiment's days. #}
{% macro inside_span(day) -%}
least(greatest({{ day }}, windows.first_day), windows.last_day)
{%- endmacro %}

{# Whether an event lies in a metric's window after entry. #}
{% macro in_window(metric) -%}
events.happened_at >= entries.entered_at{{ ' + %d' % metric.after if metric.after }}
{%- if metric.within %} and events.happened_at < entries.entered_at + {{ metric.within }}{% endif %}
{%- endmacro %}

{% macro in_pre_period() -%}
events.happened_at < entries.pre_period_until
{%- endmacro %}

{# Whether a user counts for a metric: a window needs an entry time, and must have closed. #}
{% macro window_closed(metric, user='entries') -%}
{{ user }}.entered_at > {{ context.beginning }}
{%- if metric.within %} and {{ user }}.entered_at + {{ metric.within }} <= windows.events_until{% endif %}
{%- endmacro %}

{# Joins each entry to its user's events, from an instant to the experiment's end. #}
{% macro events_since(instant) -%}
entries.user_key = events.user_key
            and events.happened_at >= entries.{{ instant }}
            and events.happened_at < entries.events_until
{%- endmacro %}
