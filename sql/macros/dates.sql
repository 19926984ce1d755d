{# An event with a date and no time is 1 microsecond after its midnight, or 2 with `entry_day: skip`.
   So every table of instants can tell it, and projects with no such events pay nothing.
   A true time on one of those two microseconds moves on to the third. #}

{% macro event_instant() -%}
epoch_us(events.timestamp)
{%- if context.timing.dated %} + case
        when
            lower(events.event) in ({{ lowered(context.timing.dated) }})
            and epoch_us(events.timestamp) % 86400000000 in ({{ context.timing.midnights | join(', ') }})
            then {{ "case when events.%s = 'skip' then 2 else 1 end" % context.entry_day if context.entry_day else 1 }}
        when {{ is_a_date('epoch_us(events.timestamp)') }} then 3 - epoch_us(events.timestamp) % 900000000
        else 0
    end
{%- endif %}
{%- endmacro %}

{% macro is_a_date(instant) -%}
({{ instant }} % 900000000 in (1, 2))
{%- endmacro %}

{# The instant at which an event counts for an entry. A date on its day counts at entry, or never. #}
{% macro counts_at(instant, entry='entries') -%}
{% if context.timing.dated -%}
{% set since_midnight = '%s.entered_at - %s + %s %% 900000000' % (entry, instant, instant) -%}
{% set at_entry = 'if(%s %% 900000000 = 1, %s.entered_at, null)' % (instant, entry) -%}
if({{ is_a_date(instant) }} and {{ since_midnight }} between 0 and 86399999999, {{ at_entry }}, {{ instant }})
{%- else -%}
{{ instant }}
{%- endif %}
{%- endmacro %}

{# The last instant at which an event may have happened. That of a skipped date is 1 less. #}
{% macro latest(instant) -%}
{{ instant }}
{%- if context.timing.dated %} + case when {{ is_a_date(instant) }} then 86400000000 - 2 * ({{ instant }} % 900000000) else 0 end{% endif %}
{%- endmacro %}

{# A number that sorts as `latest` does. It is odd for a true time, which may be on any microsecond. #}
{% macro in_step_order(instant) -%}
{{ '2 * (%s) + cast(not %s as bigint)' % (latest(instant), is_a_date(instant)) if context.timing.dated else instant }}
{%- endmacro %}

{# The instant that `in_step_order` was given. #}
{% macro as_logged(order) -%}
{% if context.timing.dated -%}
if({{ order }} % 2 = 0, {{ order }} // 2 - 86400000000 + 2 * (900000000 - {{ order }} // 2 % 900000000), ({{ order }} - 1) // 2)
{%- else -%}
{{ order }}
{%- endif %}
{%- endmacro %}
