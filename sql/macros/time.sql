{# Instants are microseconds since 1970 in UTC, and days are whole numbers, in every engine. #}

{# The day of an instant in the project's time zone. #}
{% macro local_day(instant) -%}
cast((({{ instant }})
{%- for change in rows('clock_changes') if change.shift %} + {{ change.shift }} * cast(({{ instant }}) >= {{ change.since }} as bigint)
{%- endfor %}) // 86400000000 as integer)
{%- endmacro %}

{# The instant just after a day. A clock change is dated at noon, so any offset finds the right side of it. #}
{% macro end_of(day) -%}
{% set changes = rows('clock_changes') | selectattr('shift') | sort(attribute='since') -%}
{% set midnight = '(cast(%s as bigint) + 1) * 86400000000' % day -%}
{% set usual = changes[0].shift if changes else 0 -%}
{{ midnight }}
{%- for change in changes %} - ({{ change.shift }}) * cast({{ midnight }} - ({{ usual }}) >= {{ change.since }} as bigint)
{%- endfor %}
{%- endmacro %}

{% macro is_among(days, table) -%}
{{ table }}.day_number in ({{ days.numbers | join(', ') or 'null' }})
{%- endmacro %}

{# Whether an event is of some days, in a form that lets the engine skip the other days' files. #}
{% macro is_logged_on(days) -%}
{% set since, until = days.instants -%}
events.timestamp >= make_timestamp({{ since }}) and events.timestamp < make_timestamp({{ until }})
{{- ' and ' ~ is_among(days, 'events') if days.has_others }}
{%- endmacro %}

{# A day, kept inside the experiment's days. #}
{% macro inside_its_days(day) -%}
least(greatest({{ day }}, windows.first_day), windows.last_day)
{%- endmacro %}

{% macro window_start(window, entry='entries') -%}
{{ entry }}.{{ 'pre_period_from' if window.is_pre_period else 'entered_at' }}{{ ' + %d' % window.after if window.after }}
{%- endmacro %}

{# Whether a row that `events_since` has joined lies in a window. `after` needs a time of entry. #}
{% macro in_window(window, row='events', entry='entries') -%}
{% if window.is_pre_period -%}
{{ latest(row ~ ('.happened_at' if row == 'events' else '.last_at')) }} < {{ entry }}.pre_period_until
{%- else -%}
{{ counts_at(row ~ '.happened_at', entry) }} >= {{ window_start(window, entry) }}
{%- if window.until %} and {{ row }}.happened_at < {{ window.until }}{% endif %}
{%- if window.after %} and {{ entry }}.entered_at > {{ context.beginning }}{% endif %}
{%- if window.within %} and {{ row }}.happened_at < {{ entry }}.entered_at + {{ window.within }}{% endif %}
{%- endif %}
{%- endmacro %}

{# Joins each entry to its user's events, from an instant to the experiment's end. #}
{% macro events_since(instant) -%}
entries.user_key = events.user_key
            and {{ counts_at('events.happened_at') }} >= entries.{{ instant }}
            and events.happened_at < entries.events_until
{%- endmacro %}

{# Whether a user-day has events on both sides of any of some edges of the entry's windows. #}
{% macro is_cut(edges) -%}
({% for edge in edges -%}
(days.first_at < {{ edge }} and days.last_at >= {{ edge }}){{ '\n        or ' if not loop.last }}
{%- endfor %})
{%- endmacro %}

{# How many of those edges an event is past. Events with the same number count for the same metrics. #}
{% macro edges_passed() -%}
{% for edge in context.window_edges -%}
cast(events.happened_at >= {{ edge }} as integer){{ '\n    + ' if not loop.last }}
{%- endfor %}
{%- endmacro %}

{# An assignment with no time happens at the start. #}
{% macro assignment_time() -%}
coalesce(epoch_us(assignments.timestamp), windows.entries_from)
{%- endmacro %}

{# Whether an assignment lies between the start and another instant of its analysis window. #}
{% macro assigned_before(until) -%}
({{ assignment_time() }} >= windows.entries_from and {{ assignment_time() }} < windows.{{ until }})
{%- endmacro %}
