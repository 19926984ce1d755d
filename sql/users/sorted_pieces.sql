-- One row per piece of a cut day, new or kept, in the order of the users.
{% if context.adds_up_days %}
with pieces as (
    select * from {{ ref('cut_day_pieces') }}
    {% if has_kept_pieces %}
    union all
    select * from {{ ref('kept_pieces') }}
    {% endif %}
)

select
    batches.experiment_key,
    user_keys.user_key,
    batches.day_number,
    {% for column in context.day_columns %}
    pieces.{{ column.name }},
    {% endfor %}
    pieces.first_at
from pieces
inner join {{ ref('batches') }} as batches on pieces.batch = batches.batch
inner join {{ ref('user_keys') }} as user_keys on pieces.user_id = user_keys.user_id
order by user_key -- noqa: references.qualification
{% endif %}
