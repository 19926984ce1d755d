-- One row per experiment, arm and day of entry: the users with a link, and what new links brought to light.
with new_links as (
    select
        links.experiment_key,
        links.user_key,
        links.user_id,
        entries.pre_period_from,
        entries.events_until,
        -- The events of the login itself may be logged a little before their link.
        coalesce(links.linked_at - 300000000, entries.pre_period_until) as unseen_until
    from {{ ref('assigned_links') }} as links
    inner join {{ ref('entries') }} as entries
        on links.experiment_key = entries.experiment_key and links.user_key = entries.user_key
    where links.linked_at is null or links.linked_at >= entries.pre_period_until
),

activity as (
    select
        new_links.experiment_key,
        new_links.user_key,
        count(events.happened_at) > 0 as is_active,
        count_if({{ latest('events.happened_at') }} < new_links.unseen_until) > 0 as was_active
    from new_links
    left join {{ ref('dated_events') }} as events
        on
            new_links.user_id = events.user_id
            and new_links.pre_period_from <= events.happened_at
            and new_links.events_until > events.happened_at
    group by new_links.experiment_key, new_links.user_key
),

linked as (
    select distinct
        experiment_key,
        user_key
    from {{ ref('assigned_links') }}
)

select
    entries.experiment_key,
    entries.variant_key,
    {{ local_day('greatest(entries.entered_at, 0)') }} as day_number,
    count(*) as users,
    count(linked.user_key) as linked,
    count(activity.user_key) as newly_linked,
    count(case when activity.is_active then 1 end) as active,
    count(case when activity.was_active then 1 end) as active_before
from {{ ref('entries') }} as entries
left join linked on entries.experiment_key = linked.experiment_key and entries.user_key = linked.user_key
left join activity
    on entries.experiment_key = activity.experiment_key and entries.user_key = activity.user_key
where entries.entered_at is not null and not entries.saw_several_variants
group by entries.experiment_key, entries.variant_key, day_number
