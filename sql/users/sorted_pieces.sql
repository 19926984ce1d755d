-- One row per piece of a cut day, by user. To sort them as they are made would hold both in memory.
{% if context.adds_up_days %}
select * from {{ ref('cut_day_pieces') }}
order by user_key
{% endif %}
