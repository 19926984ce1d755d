{# Numbers the copies of one event. Every column breaks ties, so their order changes nothing. #}
{% macro copy_number() -%}
row_number() over (
            partition by events.user_id, lower(events.event), events.event_id
            order by
                events.timestamp,
                {% for alias in context.event_fields -%}
                events.{{ alias }},
                {% endfor -%}
                events.event
        )
{%- endmacro %}

{# The same for all copies of an event. With links, those may be under different ids. #}
{% macro id_hash() -%}
hash({{ 'events.user_id, ' if not context.has_links }}events.event_id)
{%- endmacro %}
