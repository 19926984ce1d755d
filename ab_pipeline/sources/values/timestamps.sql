-- One row per cell: its instant in UTC with the day first, and with the month first where both fit.
with spaced as (
    select
        -- Without a weekday before it, or a zone's long name after it.
        regexp_replace(
            regexp_replace(cell, '[\s\pZ]+', ' ', 'g'),
            '^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | \([a-z ]+\)$', '', 'gi'
        ) as cell
    from cells
),

split as (
    select
        regexp_extract(
            cell,
            '^(?:(\d{4}|\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d?)\.?'
            || '|(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]{3,9})[-/., ]*(\d{4}|\d\d)'
            || '|([a-z]{3,9})[-/. ]*(\d\d?)(?:st|nd|rd|th)?[-/., ]+(\d{4}|\d\d)'
            || '|(\d{4})[-/. ]([a-z]{3,9})[-/. ](\d\d?)'
            || '|((?:19|20)\d\d)([01]\d)([0-3]\d))'
            || '(?:(?:[T_ ]|, | at | - )(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,:](\d+))?)?)?'
            || ' ?(?:([ap])\.?m\.?)?)?'
            || ' ?(?:(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?(?: [a-z]{3,4}|\[.+\])?|([a-z][-\w/]*))?$',
            [
                'first', 'second', 'third', 'day_a', 'month_a', 'year_a', 'month_b', 'day_b',
                'year_b', 'year_c', 'month_c', 'day_c', 'year_d', 'month_d', 'day_d',
                'hour', 'minute', 'seconds', 'fraction', 'half', 'sign', 'hours', 'minutes', 'zone'
            ],
            'i'
        ) as part
    from spaced
),

numbered as (
    select
        length(part.first) in (1, 2) as has_order,
        try_cast(
            if(length(part.first) = 4, part.first, part.third)
            || part.year_a || part.year_b || part.year_c || part.year_d as integer
        ) as written_year,
        coalesce(
            try_cast(part.second || part.month_d as integer),
            list_position(
                ['jan', 'feb', 'mar', 'apr', 'may', 'jun',
                 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'],
                lower(left(part.month_a || part.month_b || part.month_c, 3))
            )
        ) as month,
        try_cast(
            if(length(part.first) = 4, part.third, part.first)
            || part.day_a || part.day_b || part.day_c || part.day_d as integer
        ) as day,
        ('0' || part.hour)::bigint as written_hour,
        ('0' || part.minute)::bigint as minute,
        ('0' || part.seconds)::bigint as second,
        rpad(part.fraction, 6, '0')::bigint as microsecond,
        lower(part.half) as half,
        part.zone,
        case
            when part.sign <> '' and part.hour <> ''
                then (part.sign || '1')::bigint
                * (part.hours::bigint * 60 + ('0' || part.minutes)::bigint)
            -- Only abbreviations that mean one thing: CST, IST and BST each mean several.
            when part.zone <> '' then 60 * map {
                'Z': 0, 'UTC': 0, 'GMT': 0, 'CET': 1, 'CEST': 2, 'EET': 2, 'EEST': 3, 'JST': 9,
                'EST': -5, 'EDT': -4, 'MST': -7, 'MDT': -6, 'PST': -8, 'PDT': -7
            }[upper(part.zone)]
        end as offset_minutes,
        part.sign <> '' and part.hour = '' as has_stray_ending
    from split
),

clocked as (
    select
        has_order,
        month,
        day,
        offset_minutes,
        written_year
        + case when written_year < 69 then 2000 when written_year < 100 then 1900 else 0 end
            as year,
        case
            when zone = '' then $timezone
            when offset_minutes is null and list_contains($zones, zone) then zone
        end as zone,
        case
            when has_stray_ending or minute > 59 or second > 60 then null
            when half = ''
                then if(written_hour < 24 or written_hour + minute + second = 24, written_hour, null)
            when written_hour <= 12 then written_hour % 12 + if(half = 'p', 12, 0)
            when half = 'p' and written_hour < 24 then written_hour
        end * 3600000000 + minute * 60000000 + second * 1000000 + microsecond as microseconds
    from numbered
),

both_ways as (
    select
        has_order,
        offset_minutes,
        zone,
        try_cast(concat(year, '-', month, '-', day) as date) + to_microseconds(microseconds)
            as day_first,
        if(has_order, try_cast(concat(year, '-', day, '-', month) as date), null)
        + to_microseconds(microseconds) as month_first
    from clocked
),

hinted as (
    select
        offset_minutes,
        zone,
        coalesce(day_first, month_first) as local_value,
        if(day_first <> month_first, month_first, null) as local_other,
        case
            when day_first <> month_first then 3
            when has_order and day_first is not null and month_first is null then 1
            when day_first is null and month_first is not null then 2
        end as hint
    from both_ways
)

select
    case
        when offset_minutes is not null then local_value - to_minutes(offset_minutes)
        when zone = 'UTC' then local_value
        else make_timestamp(epoch_us(timezone(zone, local_value)))
    end as value,
    case
        when offset_minutes is not null then local_other - to_minutes(offset_minutes)
        when zone = 'UTC' then local_other
        else make_timestamp(epoch_us(timezone(zone, local_other)))
    end as other,
    hint
from hinted
