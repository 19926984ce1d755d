-- One row per assigned user: a small key that joins fast, and a bucket that depends on the id alone.
with assigned as (
    select distinct assignments.user_id
    from {{ ref('assignments') }} as assignments
    inner join {{ ref('arm_keys') }} as arm_keys
        on
            assignments.experiment = arm_keys.experiment_spelling
            and assignments.variant = arm_keys.variant_spelling
),

hashed as (
    select
        user_id,
        -- Salted, because assignment often hashes the same id. md5 is the same in every engine.
        cast('0x' || substring(md5('ab-pipeline:' || cast(user_id as varchar)), 1, 8) as bigint)
            as user_hash
    from assigned
)

select
    user_id,
    user_hash,
    -- Keys in the order of the buckets keep each bucket's events together in memory.
    cast(row_number() over (order by user_hash) as integer) as user_key,
    cast(user_hash // {{ 2 ** 32 // context.buckets }} as smallint) as bucket
from hashed
