-- One row per assigned user: a small key that joins fast, and a bucket that depends on the id alone.
with assigned as (
    select distinct assignments.user_id
    from {{ ref('assignments') }} as assignments
    inner join {{ ref('arm_keys') }} as arm_keys on {{ is_spelt_as('arm_keys') }}
),

hashed as (
    select
        user_id,
        {{ hash_of('user_id') }} as user_hash
    from assigned
)

select
    user_id,
    user_hash,
    -- Keys in the order of the buckets keep each bucket's events together in memory.
    cast(row_number() over (order by user_hash) as integer) as user_key,
    {{ bucket_of('user_hash') }} as bucket
from hashed
