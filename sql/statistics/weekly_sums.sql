-- One row per experiment, arm, bucket, cohort and week since entry: its users, active or not, and their sums.
{% if rows('exposure_windows') %}
{% set columns = context.weekly_metrics | sum('growing', []) %}
with cohorts as (
    select
        entries.experiment_key,
        entries.variant_key,
        {{ weekly_group('entries', local_day('entries.entered_at')) }},
        count(*) as users
    from {{ ref('entries') }} as entries
    inner join {{ ref('exposure_windows') }} as windows on entries.experiment_key = windows.experiment_key
    where {{ counts_in_weeks('entries') }}
    group by entries.experiment_key, entries.variant_key, weekly_bucket, cohort
),

weeks as (
    select
        *,
        unnest(generate_series(1, cohort)) as week -- noqa: references.keywords
    from cohorts
    where cohort > 0
)

select
    {% for column in columns %}
    coalesce(sum(totals.{{ column }}), 0) as {{ column }},
    {% endfor %}
    experiment_key,
    variant_key,
    weekly_bucket // {{ context.weekly_buckets }} as phase,
    weekly_bucket,
    cohort,
    week,
    weeks.users
from weeks
left join {{ ref('weekly_totals') }} as totals
    using (experiment_key, variant_key, weekly_bucket, cohort, week)
group by experiment_key, variant_key, weekly_bucket, cohort, week, weeks.users
order by experiment_key, variant_key, week, weekly_bucket, cohort
{% endif %}
