-- One row per entry and id whose events count for it, with the instant from which they do.
{% if context.has_links %}
select * from (
    select
        entries.experiment_key,
        entries.user_key,
        user_keys.user_id,
        0 as id_key,
        {{ context.beginning }} as counts_from
    from {{ ref('entries') }} as entries
    inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
    union all
    select
        entries.experiment_key,
        entries.user_key,
        links.user_id,
        links.id_key,
        -- A later link may be an effect of the variant, so it must not bring a pre-period with it.
        case
            when links.linked_at < entries.pre_period_until then {{ context.beginning }}
            else entries.pre_period_until
        end as counts_from
    from {{ ref('entries') }} as entries
    inner join {{ ref('entry_links') }} as links
        on entries.experiment_key = links.experiment_key and entries.user_key = links.user_key
) as ids
order by user_key
{% endif %}
