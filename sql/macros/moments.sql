{# Fields of a struct: the centred moments of x, y and their pre-period's px and py. No y is 1. #}
{% macro moments(columns) -%}
{% for name, column in columns.items() -%}
'mean_{{ name }}': {{ 'avg(%s)' % column if column else 'cast(1 as double)' }},
                {% endfor -%}
{% for one, other in context.moment_pairs -%}
'cov_{{ one }}_{{ other }}': {{ 'covar_samp(%s, %s)' % (columns[one], columns[other]) if columns[one] and columns[other] else 'cast(0 as double)' }},
                {% endfor -%}
'units': count({{ columns.x }})
{%- endmacro %}

{# The columns that name one arm of one segment and phase, for a percentile metric. #}
{% macro arm(table='') -%}
{{ segment_key(table) }}, {{ table ~ '.' if table }}variant_key
{%- endmacro %}

{% macro segment_key(table='') -%}
{% for key in ('metric_key', 'experiment_key', 'dimension_key', 'segment', 'phase') -%}
{{ table ~ '.' if table }}{{ key }}{{ ', ' if not loop.last }}
{%- endfor %}
{%- endmacro %}

{# The rank of a percentile among some events. The 1e-9 keeps 95% of 100 from rounding up to 96. #}
{% macro rank_of(percentile, events) -%}
cast(ceil({{ percentile }} * {{ events }} / 100 - 1e-9) as bigint)
{%- endmacro %}
