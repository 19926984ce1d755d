-- One row per experiment with a `trigger`, phase and arm: who reached it, summed over buckets.
-- A unit's users share a bucket, so the squares give a variance that holds for units too.
{% if context.triggers %}
with by_bucket as (
    select
        entries.experiment_key,
        entries.variant_key,
        entries.bucket // {{ context.buckets }} as phase,
        cast(count(*) as double) as users,
        cast(count(entries.entered_at) as double) as triggered
    from {{ ref('entries') }} as entries
    inner join {{ ref('analysis_windows') }} as windows on entries.experiment_key = windows.experiment_key
    where windows.trigger_key >= 0 and entries.assigned_at is not null and not entries.saw_several_variants
    group by entries.experiment_key, entries.variant_key, entries.bucket
)

select
    by_bucket.experiment_key,
    by_bucket.variant_key,
    by_bucket.phase,
    sum(by_bucket.users) as users,
    sum(by_bucket.triggered) as triggered,
    sum(by_bucket.users * by_bucket.users) as users_squared,
    sum(by_bucket.users * by_bucket.triggered) as product,
    sum(by_bucket.triggered * by_bucket.triggered) as triggered_squared
from by_bucket
group by by_bucket.experiment_key, by_bucket.variant_key, by_bucket.phase
{% endif %}
