{# The keys of the experiments with `unit`, or with either design. No experiment has the key -1. #}
{% macro keys_of_designs(needs_unit=false) -%}
(-1{% for first in rows('entry_phases') if first.phase == 0 and (first.unit_field is string or not needs_unit) %}, {{ first.experiment_key }}{% endfor %})
{%- endmacro %}

{#
One row per metric and group of `keys`, from a table with a row of sums for each unit: the means per
user, and their covariances by the jackknife. Leaving a unit out moves a ratio by the unit's residual
over the other units' denominator, so no resampling is needed. A unit that has all of a phase's
denominator cannot be left out, and counts as in the delta method.
#}
{% macro jackknife(relation, keys, metrics) -%}
with totals as (
    select
        {% for name in context.sums_of(metrics) %}
        sum({{ name }}) over (partition by {{ keys }}) as all_{{ name }},
        {% endfor %}
        {% for name in context.sizes_of(metrics) %}
        abs({{ name }}) / nullif(sum(abs({{ name }})) over (partition by {{ keys }}), 0) as leverage_{{ name }},
        {% endfor %}
        *
    from {{ relation }}
),

shifts as (
    select
        {% for metric in metrics %}
        {% for name, column in metric.columns.items() if column %}
        ({{ column }} - all_{{ column }} * {{ metric.users }} / all_{{ metric.users }})
        / nullif(all_{{ metric.users }} * coalesce(nullif(1 - leverage_{{ metric.sizes[name] }}, 0), 1), 0) as shift_{{ column }},
        {% endfor %}
        {% if metric.columns.px %}
        {% for name in ('x', 'px') %}
        {% set over, under = metric.columns[name], metric.sizes[name] %}
        ({{ over }} - all_{{ over }} * {{ under }} / nullif(all_{{ under }}, 0))
        * all_{{ metric.users }} / nullif(all_{{ under }} * sqrt({{ metric.users }}), 0) as residual_{{ over }},
        {% endfor %}
        {% endif %}
        {% endfor %}
        *
    from totals
),

by_metric as (
    select
        {{ keys }},
        unnest([
            {% for metric in metrics %}
            {% set columns, users = metric.columns, metric.users %}
            {% set units = 'count(nullif(%s, 0))' % users %}
            {
                'metric_key': {{ metric.key }},
                'users': cast(sum({{ users }}) as double),
                'units': {{ units }},
                'concentration': coalesce(sum(leverage_{{ metric.sizes.x }} * leverage_{{ metric.sizes.x }}), 0),
                {% for name, column in columns.items() %}
                'mean_{{ name }}': {{ 'sum(%s) / sum(%s)' % (column, users) if column else 'cast(1 as double)' }},
                {% endfor %}
                {% for one, other in context.moment_pairs %}
                'cov_{{ one }}_{{ other }}': {{ 'sum(shift_%s * shift_%s) * (1 - 1 / %s)' % (columns[one], columns[other], units) if columns[one] and columns[other] else 'cast(0 as double)' }},
                {% endfor %}
                {% for name, column in (('slope_xy', columns.x), ('slope_xx', columns.px)) %}
                '{{ name }}': {{ 'coalesce(sum(residual_%s * residual_%s), 0)' % (column, columns.px) if columns.px else 'cast(null as double)' }}{{ ',' if not loop.last }}
                {% endfor %}
            }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as moments
    from shifts
    group by {{ keys }}
)

select
    {{ keys }},
    moments.*
from by_metric
where moments.users > 0
{%- endmacro %}
