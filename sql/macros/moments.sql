{# Centred moments of x, y and their values before entry, px and py. A missing y is 1. #}
{% macro moments(columns, suffix='') -%}
{% for name, column in columns.items() -%}
{{ 'avg(%s)' % column if column else 'cast(1 as double)' }} as mean_{{ name }}{{ suffix }},
    {% endfor -%}
{% for one, other in context.moment_pairs -%}
{{ 'covar_samp(%s, %s)' % (columns[one], columns[other]) if columns[one] and columns[other] else 'cast(0 as double)' }} as cov_{{ one }}_{{ other }}{{ suffix }},
    {% endfor -%}
count({{ columns.x }}) as units{{ suffix }}
{%- endmacro %}

{# The columns that name one arm of one cell, for a percentile metric. #}
{% macro arm(table='') -%}
{{ cell(table) }}, {{ table ~ '.' if table }}variant_key
{%- endmacro %}

{% macro cell(table='') -%}
{% for key in ('metric_key', 'experiment_key', 'dimension_key', 'segment') -%}
{{ table ~ '.' if table }}{{ key }}{{ ', ' if not loop.last }}
{%- endfor %}
{%- endmacro %}

{# The rank of a percentile among some events. The 1e-9 keeps 95% of 100 from rounding up to 96. #}
{% macro rank_of(percentile, events) -%}
cast(ceil({{ percentile }} * {{ events }} / 100 - 1e-9) as bigint)
{%- endmacro %}
