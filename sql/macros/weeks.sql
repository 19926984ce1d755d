{# Whether an entry counts in `exposure_results`. Constants let the engine skip the others before any join. #}
{% macro counts_in_weeks(entry) -%}
{{ entry }}.entered_at > {{ context.beginning }} and not {{ entry }}.saw_several_variants
{%- for window in rows('exposure_windows') if window.buckets < context.buckets %}
{{ ' and ' ~ entry ~ '.bucket < case ' ~ entry ~ '.experiment_key' if loop.first }}
    when {{ window.experiment_key }} then {{ window.buckets }}
{{- ' else 2147483647 end' if loop.last }}
{%- endfor %}
{%- endmacro %}

{# An entry's bucket among those of its sample, and its cohort: how many full weeks it has had. #}
{% macro weekly_group(entry, entry_day) -%}
cast({{ entry }}.bucket as integer) * {{ context.weekly_buckets }} // windows.buckets as weekly_bucket,
        cast(least((windows.last_day + 1 - {{ entry_day }}) // 7, {{ context.most_weeks }}) as integer) as cohort
{%- endmacro %}
