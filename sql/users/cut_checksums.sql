-- One row per experiment and day with cuts: a hash of them all, which tells whether they have changed.
{% if context.adds_up_days %}
select
    experiment_key,
    day_number,
    bit_xor(cut_hash) as cuts_hash
from {{ ref('cut_days') }}
group by experiment_key, day_number
{% endif %}
