{# Joins the assignments to a table of arms, which has a row for each way that the files spell one. #}
{% macro is_spelt_as(arms) -%}
assignments.experiment = {{ arms }}.experiment_spelling and assignments.variant = {{ arms }}.variant_spelling
{%- endmacro %}

{# The kind of an id, which tells a cookie from a login. Ids of one system are nearly all of one kind. #}
{% macro kind_of_id(id) -%}
case
        when regexp_matches({{ id }}, '^-?[0-9]{1,8}$') then 'short numbers'
        when regexp_matches({{ id }}, '^[0-9]{13,}000$') then 'numbers that a spreadsheet has rounded'
        when regexp_matches({{ id }}, '^-?[0-9]+$') then 'long numbers'
        when regexp_matches({{ id }}, '^[0-9a-f]+(-[0-9a-f]{4}){3}-[0-9a-f]{12}$') then 'UUIDs'
        when regexp_matches({{ id }}, '^[0-9]+[.][0-9]+$') then 'numbers with a point'
        when regexp_matches({{ id }}, '@') then 'email addresses'
        when regexp_matches({{ id }}, '^[0-9a-fA-F]{12,}$') then 'hashes'
        when regexp_matches({{ id }}, '^[$A-Za-z]+([-_:|]|[0-9]+$)')
            then 'ids that begin ' || lower(regexp_extract({{ id }}, '^([$A-Za-z]+[-_:|]?)', 1))
        else 'other text'
    end
{%- endmacro %}

{# An id without what exports and spreadsheets change: letter case, dashes, braces, quotes and leading zeros. #}
{% macro folded_id(id) -%}
regexp_replace(regexp_replace(lower(cast({{ id }} as varchar)), '[-{}" ]', '', 'g'), '^0+', '')
{%- endmacro %}

{# What is logged where nobody is known. Such an id is no person, so it links nobody. #}
{% macro is_placeholder(id) -%}
(lower(cast({{ id }} as varchar)) in ('0', '-1', 'anon', 'anonymous', 'guest', 'unknown', '00000000-0000-0000-0000-000000000000'))
{%- endmacro %}
