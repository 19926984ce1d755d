{# The latest start among the user's events that reached a step, up to this event's instant or before it. #}
{% macro start_of(step, within, until) -%}
coalesce(max(start_{{ step }}) over (
                partition by {{ 'experiment_key, ' if context.has_links }}user_key order by step_at
                range between {{ [within - 1, 1] | max if within else 'unbounded' }} preceding and {{ until }}
            ), {{ context.beginning }})
{%- endmacro %}

{# The latest start of a path on which this event is the given step, or the beginning of time if none.
   Different steps at one instant are in order, but one event is never two steps. #}
{% macro latest_start(funnel, step) -%}
{{ 'least(' if funnel.repeats(step) }}{{ start_of(step - 1, funnel.step_within, 'current row') }}
{%- for earlier in funnel.repeats(step) %},
            case when is_step_{{ earlier }} then {{ start_of(earlier, funnel.step_within * (step - earlier), '1 preceding') }} end
{%- endfor %}{{ ')' if funnel.repeats(step) }}
{%- endmacro %}
