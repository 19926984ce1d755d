-- One row per experiment, column, phase and arm: how the column's values group its units.
-- `looked_at` names the experiments, how many of their buckets to read, and their primary metrics.
with analysed as (
    select
        user_values.experiment_key,
        user_values.user_id,
        user_values.{{ 'unit_key' if context.unit_fields else 'user_key' }} as unit_key, -- noqa: AL09
        user_values.phase,
        user_values.variant_key,
        {% for name in ('x', 'y') %}
        case looked_at.metric_key
            {% for metric in metrics if not metric.ranked %}
            when {{ metric.key }} then {{ metric.columns[name] or '1 + 0 * ' ~ metric.columns.x }}
            {% endfor %}
            when -1 then cast(0 as double)
        end as {{ name }},
        {% endfor %}
        looked_at.metric_key
    from {{ ref('user_values') }} as user_values
    inner join looked_at on user_values.experiment_key = looked_at.experiment_key
    where
        not user_values.saw_several_variants
        and user_values.bucket % {{ context.buckets }} < looked_at.buckets
),

{% set has_ranks = metrics | selectattr('ranked') | list %}
{% if has_ranks %}
-- A unit has no percentile of its own, so the logs of its values stand in.
ranked as (
    select
        metric_key,
        experiment_key,
        unit_key,
        sum(sign(observed) * ln(1 + abs(observed))) as x,
        count(*) as y
    from {{ ref('percentile_events') }}
    where dimension_key = {{ context.everyone }}
    group by metric_key, experiment_key, unit_key
),

{% endif %}
{% for source, aliases in columns.items() %}
of_{{ source }} as (
    select
        {% for alias in aliases %}
        min(described.{{ alias }}) as {{ alias }},
        {% endfor %}
        analysed.experiment_key,
        analysed.unit_key
    from unnamed_{{ source }} as described
    inner join analysed on described.user_id = analysed.user_id
    {% if source == 'assignments' %}
    inner join {{ ref('arm_keys') }} as arm_keys
        on
            described.experiment = arm_keys.experiment_spelling
            and described.variant = arm_keys.variant_spelling
            and analysed.experiment_key = arm_keys.experiment_key
    {% endif %}
    group by analysed.experiment_key, analysed.unit_key
),

{% endfor %}
units as (
    select
        metric_key,
        experiment_key,
        unit_key,
        phase,
        variant_key,
        coalesce(sum(x), 0) as x,
        coalesce(sum(y), 0) as y
    from analysed
    group by metric_key, experiment_key, unit_key, phase, variant_key
),

members as (
    {% for source, aliases in columns.items() %}
    select
        units.experiment_key,
        units.phase,
        units.variant_key,
        {{ 'coalesce(ranked.x, units.x)' if has_ranks else 'units.x' }} as x,
        {{ 'coalesce(ranked.y, units.y)' if has_ranks else 'units.y' }} as y,
        unnest([
            {% for alias in aliases %}
            { 'field': '{{ source }}.{{ alias }}', 'label': described.{{ alias }} }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as cell
    from units
    inner join of_{{ source }} as described
        on units.experiment_key = described.experiment_key and units.unit_key = described.unit_key
    {% if has_ranks %}
    left join ranked
        on
            units.metric_key = ranked.metric_key
            and units.experiment_key = ranked.experiment_key
            and units.unit_key = ranked.unit_key
    {% endif %}
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

residuals as (
    select
        experiment_key,
        phase,
        variant_key,
        cell.field, -- noqa: references.from
        cell.label, -- noqa: references.from
        {% if metrics %}
        coalesce(x - y * sum(x) over by_arm / nullif(sum(y) over by_arm, 0), 0) as residual
        {% else %}
        0 as residual
        {% endif %}
    from members
    where cell.label is not null -- noqa: references.from
    {% if metrics %}
    window by_arm as (partition by experiment_key, phase, variant_key, cell.field) -- noqa: references.from
    {% endif %}
),

cells as (
    select
        experiment_key,
        field,
        phase,
        variant_key,
        cast(count(*) as double) as n,
        cast(sum(count(*)) over (partition by experiment_key, field, phase, label) as double) as in_all_arms,
        cast(sum(residual) as double) as total,
        cast(sum(residual * residual) as double) as squares,
        cast(sum(residual * residual * residual) as double) as cubes
    from residuals
    group by experiment_key, field, phase, variant_key, label
)

select
    experiment_key,
    field,
    phase,
    variant_key,
    count(*) as labels,
    sum(n) as units,
    sum(n - n / in_all_arms) as repeats,
    sum(n - n * n / in_all_arms) as crossings,
    sum(squares) as squares,
    sum(cubes) as cubes,
    sum((total * total - squares) / n) as products,
    sum((n - 1) / n) as pairs,
    sum((n - 1) / n / n) as light_pairs,
    sum((n - 1) * (n - 2) / n / n) as triples
from cells
group by experiment_key, field, phase, variant_key
