-- One row per row of a source: its typed values, and the reason if it cannot be used.
-- Each column passes through the model of its kind. A plain cell skips it, as a NULL `cell`,
-- and a column with no other cells spares even its planning.
{% from 'cells.jinja' import as_text, is_one_of, is_plain, plain_value %}
with step_0 as (
    select
        {% for step in steps %}
        {{ step.sql }} as stored_{{ loop.index }},
        {% endfor %}
        {{ passed }}
    from {{ relation }}
),

{% for step in steps if not step.is_plain %}
{% set kind, stored, n = step.column.kind, step.stored, step.number %}
step_{{ loop.index }} as (
    with tested as (
        select
            *,
            case
                when {{ is_plain('stored_%d' % n, kind, stored) }}
                    then {{ plain_value('stored_%d' % n, kind, stored) }}
            end as plain,
            {{ 'stored_%d' % n if stored == 'text' else 'cast(null as varchar)' }} as written
        from step_{{ loop.index0 }}
    ),

    cells as (
        select
            *,
            case when plain is null then {{ as_text('stored_%d' % n, stored) }} end as cell
        from tested
    )

    select
        {{ step.carried }},
        {% for output in step.outputs %}
        {{ output }} as {{ output }}_{{ n }},
        {% endfor %}
        coalesce(cell, written) as cell_{{ n }},
        case
            when value is null and cell is not null then not {{ is_one_of('cell', step.empty_words) }}
            else false
        end as is_unreadable_{{ n }}
    from (
        {% include step.model %}

    ) as typed
),

{% endfor %}
typed_rows as (
    select
        {% for step in steps if step.is_plain %}
        {% set kind, n = step.column.kind, step.number %}
        {% set value = plain_value('stored_%d' % n, kind, step.stored) %}
        {% if step.column.alias == 'user_id' and step.stored == 'integer' %}
        cast(stored_{{ n }} as bigint) as value_{{ n }},
        {% else %}
        {{ 'make_timestamp(%s)' % value if kind == 'timestamp' else value }} as value_{{ n }},
        {% endif %}
        cast(null as {{ SQL_TYPES[kind] }}) as other_{{ n }},
        {{ 'stored_%d' % n if step.stored == 'text' else 'cast(null as varchar)' }} as cell_{{ n }},
        if({{ kind != 'timestamp' }} and contains(cell_{{ n }}, '.'), 'usual', null) as hint_{{ n }},
        '' as currency_{{ n }},
        value_{{ n }} is null and stored_{{ n }} is not null as is_unreadable_{{ n }},
        {% endfor %}
        *
    from step_{{ steps | rejectattr('is_plain') | list | length }}
),

validated as (
    select
        *,
        case
            when __fault is not null then __fault
            {% if 'user_id' in at %}
            when value_{{ at.user_id }} is null and not is_unreadable_{{ at.user_id }} then {{ literal(NO_ID) }}
            {% endif %}
            {% if 'variant' in at %}
            {% set variant, experiment = 'value_%d' % at.variant, 'value_%d' % at.experiment %}
            when {{ variant }} is null and {{ experiment }} is null then {{ literal(NO_VARIANT) }}
            when
                ({{ variant }} is null and not is_unreadable_{{ at.variant }})
                or (
                    {{ is_one_of(variant, EMPTY_WORDS) }}
                    {% for named_by, name in plan.named_variants %}
                    and not (
                        {{ is_one_of(variant, [name]) }}
                        and {{ is_one_of(experiment, [named_by]) if named_by else 'true' }}
                    )
                    {% endfor %}
                )
                -- Without its first row, a test would silently get another control.
                then {{ literal('the arm has no name' if plan.first_row_is_control else NO_VARIANT) }}
            {% if plan.source == 'summaries' %}
            when
                regexp_matches({{ variant }}, '(?i)^({{ TOTAL }}|overall)$')
                or regexp_matches({{ experiment }}, '(?i)^({{ TOTAL }}|overall)$')
                then {{ literal(A_TOTAL) }}
            {% endif %}
            {% endif %}
            {% for step in steps %}
            {% if step.column.alias in NEVER_EMPTY and plan.source != 'identities' %}
            when value_{{ loop.index }} is null and not is_unreadable_{{ loop.index }}
                then {{ literal("'%s' is empty" % step.column.name) }}
            {% endif %}
            {% if step.column.if_unreadable == 'reject' and step.column.kind in COMPLAINTS %}
            when if(is_unreadable_{{ loop.index }}, {{ step.matters }}, false)
                then
                    {{ literal("'%s' holds '" % step.column.name) }} || left(cell_{{ loop.index }}, 60)
                    || {{ literal("', which " ~ COMPLAINTS[step.column.kind]) }}
            {% endif %}
            {% endfor %}
        end as __reason
    from typed_rows
)

select
    {% for step in steps %}
    {% set alias, n = step.column.alias, loop.index %}
    value_{{ n }} as {{ identifier(alias) }},
    {% if 'other' in step.outputs %}
    other_{{ n }} as {{ identifier(alias ~ '__other') }},
    {% endif %}
    {% if 'hint' in step.outputs and (step.stored == 'text' or not step.is_plain) %}
    case
        when if(is_unreadable_{{ n }}, {{ step.matters }}, false) then 'unreadable'
        when hint_{{ n }} is null or hint_{{ n }} in ('usual', 'other') then hint_{{ n }}
        when {{ step.matters }} then hint_{{ n }}
    end as {{ identifier(alias ~ '__hint') }},
    {{ 'currency_%d' % n if 'currency' in step.outputs else "''" }} as {{ identifier(alias ~ '__currency') }},
    case when hint_{{ n }} is not null or is_unreadable_{{ n }} {{ "or currency_%d <> ''" % n if 'currency' in step.outputs }}
        then cell_{{ n }}
    end as {{ identifier(alias ~ '__cell') }},
    {% endif %}
    {% endfor %}
    {% for column in lacking %}
    cast(null as {{ SQL_TYPES[column.kind] }}) as {{ identifier(column.alias) }},
    {% if column.kind in TWO_FORMATS %}
    cast(null as {{ SQL_TYPES[column.kind] }}) as {{ identifier(column.alias ~ '__other') }},
    {% endif %}
    {% endfor %}
    {{ passed }},
    __reason
from validated
