-- One row per new piece of an experiment that is still running. The next run finds it in `kept_pieces`.
-- view
{% if context.adds_up_days %}
select pieces.*
from {{ ref('cut_day_pieces') }} as pieces
inner join {{ ref('batches') }} as batches on pieces.batch = batches.batch
where not batches.has_ended
{% endif %}
