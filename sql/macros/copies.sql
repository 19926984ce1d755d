{# Numbers the rows that share an event_id. Every column breaks ties, so their order changes nothing. #}
{% macro copy_number() -%}
row_number() over (
            partition by events.event_id
            order by
                events.timestamp,
                {% for alias in context.event_fields -%}
                events.{{ alias }},
                {% endfor -%}
                events.event,
                cast(events.user_id as varchar)
        )
{%- endmacro %}
