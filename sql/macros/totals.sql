{# Multiplying by a condition is twice as fast as `case` or `filter`, so the sums here do that. #}

{# What one event gives to a column of `user_days`. #}
{% macro of_event(column) -%}
{% if not column.term -%}
cast({{ picks(column.filter) }} as tinyint)
{%- elif column.function == 'sum' -%}
coalesce({{ column.term }}, 0) * cast({{ picks(column.filter) }} as double)
{%- else -%}
case when {{ picks(column.filter) }} then {{ column.term }} end
{%- endif %}
{%- endmacro %}

{# A column of `user_days`, over a group of `measured_events`. DuckDB adds integers in 128 bits. #}
{% macro over_events(column) -%}
{% if column.term -%}
{{ column.function }}(events.{{ column.name }})
{%- elif column.filter == context.any_event -%}
cast(count(*) as integer)
{%- else -%}
cast(sum(cast(events.{{ column.name }} as double)) as integer)
{%- endif %}
{%- endmacro %}

{# A total, over the rows of a group of `entry_activity` that lie in its window. #}
{% macro over_activity(total) -%}
{% set counts = in_window(total.window, 'activity', 'activity') -%}
{% if total.function == 'sum' -%}
sum(activity.{{ total.column }} * cast({{ counts }} as double))
{%- elif total.is_first_count -%}
min(case when activity.{{ total.column }} > 0 and {{ counts }} then activity.happened_at end)
{%- else -%}
{{ total.function }}(case when {{ counts }} then activity.{{ total.column }} end)
{%- endif %}
{%- endmacro %}

{# Whether a row of `entry_activity` can change any of some totals. #}
{% macro adds_to(totals) -%}
({% for total in totals -%}
activity.{{ total.column }} {{ '<> 0' if total.function == 'sum' or total.is_first_count else 'is not null' }}{{ ' or ' if not loop.last }}
{%- endfor %})
{%- endmacro %}

{# A formula's value for the users who meet some conditions, and NULL for the others. #}
{% macro only_if(conditions, formula) -%}
{{ 'case when %s then %s end' % (conditions | join(' and '), formula) if conditions else formula }}
{%- endmacro %}

{# A value over its denominator, if it has one. #}
{% macro own_value(x, y) -%}
uncapped_{{ x }}{{ ' / nullif(uncapped_%s, 0)' % y if y }}
{%- endmacro %}

{# A metric's column under its cap. A ratio's is on the user's own ratio: on the numerator it would bias it. #}
{% macro final_value(metric, x, cap_of='cap_%d') -%}
{% if x in metric.capped_columns -%}
{% set y, cap = metric.capped_columns[x], cap_of % metric.key -%}
case
        when abs({{ own_value(x, y) }}) > {{ cap }}
            then sign({{ own_value(x, y) }}) * {{ cap }}{{ ' * uncapped_%s' % y if y }}
        else uncapped_{{ x }}
    end
{%- else -%}
uncapped_{{ x }}
{%- endif %}
{%- endmacro %}

{# The bucket of the daily results: a few of the bootstrap's together. #}
{% macro daily_bucket(table) -%}
{{ table }}.bucket // {{ context.buckets // context.daily_buckets }}
{%- endmacro %}
