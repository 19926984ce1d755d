{# Without `identities`, each of these leaves a model as it would be with one id for each user. #}

{# What gives an event's id its `user_key`. With links, an id has a row for each user it may count for. #}
{% macro keys_of_ids() -%}
{{ ref('user_ids') if context.has_links else ref('user_keys') }}
{%- endmacro %}

{# A further condition on the join to those keys. #}
{% macro and_only_user() -%}
{% if context.only_user is not none %} and user_keys.user_key in (
    select own.user_key from {{ ref('user_keys') }} as own
    where cast(own.user_id as varchar) = {{ bind(context.only_user) }}
)
{%- endif %}
{%- endmacro %}

{# Follows a join of such rows to the entries, and keeps those that count for the entry. #}
{% macro own_ids(rows, instant=none) -%}
{% if context.has_links -%}
inner join {{ ref('entry_ids') }} as ids
    on
        entries.experiment_key = ids.experiment_key
        and entries.user_key = ids.user_key
        and {{ rows }}.id_key = ids.id_key
{%- if instant %}

        and {{ latest(rows ~ '.' ~ instant) }} >= ids.counts_from
{%- endif %}
{%- endif %}
{%- endmacro %}

{# The analysed users under each of their ids. A shared device is there for each, so it only serves checks. #}
{% macro users_by_any_id() -%}
(
    select experiment, variant, entered_at, user_id from {{ ref('user_metrics') }}
    {%- for own, other in [('anonymous_id', 'user_id'), ('user_id', 'anonymous_id')] if context.has_links %}

    union
    select users.experiment, users.variant, users.entered_at, cast(links.{{ other }} as varchar) as user_id
    from {{ ref('user_metrics') }} as users
    inner join {{ ref('identities') }} as links on users.user_id = cast(links.{{ own }} as varchar)
    {%- endfor %}

)
{%- endmacro %}
