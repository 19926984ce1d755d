{# Salted, because assignment often hashes the same id. md5 is the same in every engine. #}
{% macro hash_of(id) -%}
cast('0x' || substring(md5('ab-pipeline:' || cast({{ id }} as varchar)), 1, 8) as bigint)
{%- endmacro %}

{% macro bucket_of(hash) -%}
cast({{ hash }} // {{ 2 ** 32 // context.buckets }} as smallint)
{%- endmacro %}
