-- One row per funnel, user, later step and first step that leads to it: when the step was reached.
-- by user: metric_events, entries, entry_ids
-- Each event carries the latest start of any path to it. That serves all experiments, since a path
-- lies in a window if its start and its end do. With links, whose events they are depends on the experiment.
{% set walker = 'experiment_key, user_key' if context.has_links else 'user_key' %}
{% for funnel in context.funnels %}
select * from (
    with up_to_step_1 as (
        select
            {% if context.has_links %}
            entries.experiment_key,
            {% endif %}
            events.user_key,
            events.happened_at,
            -- As a step, a date with no time comes after the timed events of its day.
            {{ latest('events.happened_at') }} as step_at,
            {% for step in funnel.steps %}
            {{ step.name }} as is_step_{{ loop.index }},
            {% endfor %}
            case when {{ funnel.steps[0].name }} then {{ in_step_order('events.happened_at') }} end as start_1
        from {{ ref('metric_events') }} as events
        {% if context.has_links %}
        inner join {{ ref('entries') }} as entries on {{ events_since('pre_period_from') }}
        {{ own_ids('events', 'happened_at') }}
        {% endif %}
        where {{ funnel.steps | map(attribute='name') | join(' or ') }}
    ),

    {% for step in range(2, funnel.steps | length + 1) %}
    up_to_step_{{ step }} as (
        select
            *,
            case when is_step_{{ step }} then {{ latest_start(funnel, step) }} end as start_{{ step }}
        from up_to_step_{{ step - 1 }}
    ),

    {% endfor %}
    paths as (
        select
            {{ walker }},
            happened_at,
            unnest([
                {% for step in range(2, funnel.steps | length + 1) %}
                { 'step': {{ step }}, 'started_at': start_{{ step }} }{{ ',' if not loop.last }}
                {% endfor %}
            ]) as reached
        from up_to_step_{{ funnel.steps | length }}
    )

    select
        '{{ funnel.name }}' as funnel,
        {{ walker }},
        reached.step,
        {{ as_logged('reached.started_at') }} as started_at, -- noqa: aliasing.self_alias.column
        min(happened_at) as happened_at
    from paths
    where reached.started_at > {{ context.beginning }}
    group by {{ walker }}, reached.step, reached.started_at
) as {{ funnel.name }}
{{ 'union all' if not loop.last }}
{% endfor %}
