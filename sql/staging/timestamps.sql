-- One row per cell: its instant in UTC with the day first, and with the month first where both fit.
-- `hint` is `usual` where only the day can be first, `other` where only the month can, and `either`.
-- Times are microseconds since 1970 until the last step. Only rare spellings reach the long pattern.
{% from 'cells.jinja' import epoch %}
{% set date = '^\\d\\d?/\\d\\d?/\\d{4} \\d\\d?:\\d\\d' %}
{% set orders = [('day', '%d/%m', '^\\d\\d?/(0?\\d|1[0-2])/'), ('month', '%m/%d', '^(0?\\d|1[0-2])/')] %}
{% set clocks = {':\\d\\d$': '%H:%M:%S', '$': '%H:%M', ':\\d\\d [AP]M$': '%I:%M:%S %p'} %}
with programs_forms as (
    select
        *,
        case
            when plain is not null
                then case
                    when {{ stored == 'clock' }} or length(written) <= 19 then plain
                    when not regexp_matches(written, '[Z+C]') then plain
                end
            when regexp_matches(cell, '^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?$')
                then epoch_us(try_cast(cell as timestamp))
        end as iso_clock
    from cells
),

instants as (
    select
        *,
        case
            when iso_clock is not null or cell is null then if(iso_clock is null, plain, null)
            when not regexp_matches(cell, '^(\d{4}-\d\d-\d\d[T ]\d\d:|\d{9})') then null
            when regexp_matches(cell, '^[-\dT :]{19}(\.\d+)?[-+]\d\d(:\d\d)?$')
                then epoch_us(try_cast(cell as timestamptz))
            when regexp_matches(cell, '^\d+$') then {{ epoch('try_cast(cell as bigint)') }}
        end as instant
    from programs_forms
),

slashed as (
    select
        *,
        case
            when iso_clock is null and instant is null then replace(replace(cell, '.', '/'), '-', '/')
        end as numeric_date
    from instants
),

peoples_forms as (
    select
        *,
    {% for name, order, month in orders %}
    case
        when not regexp_matches(numeric_date, '{{ month }}') then null
        {% for ending, clock in clocks.items() %}
        when regexp_matches(numeric_date, '{{ date }}{{ ending }}')
            then epoch_us(try_strptime(numeric_date, '{{ order }}/%Y {{ clock }}'))
        {% endfor %}
    end as {{ name }}_first_clock{{ ',' if loop.first }}
    {% endfor %}
    from slashed
),

spaced as (
    select
        *,
        -- Without a weekday before it, or a zone's long name after it.
        case
            when not {{ has_rare_times }} then null
            when coalesce(iso_clock, instant, day_first_clock, month_first_clock) is null
                then regexp_replace(
                    regexp_replace(cell, '[\s\pZ]+', ' ', 'g'),
                    '(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | \([a-z ]+\)$', '', 'g'
                )
        end as rare
    from peoples_forms
),

split as (
    select
        *,
        regexp_extract(
            -- 202603010930 and 20260301093000 get a T.
            if(regexp_matches(rare, '^\d{12}(\d\d)?$'), left(rare, 8) || 'T' || substring(rare, 9), rare),
            '(?i)^(?:(\d{4}|\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d?)\.?'
            || '|(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]{3,9})[-/., ]*(\d{4}|\d\d)'
            || '|([a-z]{3,9})[-/. ]*(\d\d?)(?:st|nd|rd|th)?[-/., ]+(\d{4}|\d\d)'
            || '|(\d{4})[-/. ]([a-z]{3,9})[-/. ](\d\d?)'
            || '|((?:19|20)\d\d)([01]\d)([0-3]\d)(?:\.0+)?)'
            || '(?:(?:[T_ ]|, | at | - )(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,:](\d+))?)?)?'
            || ' ?(?:([ap])\.?m\.?)?)?'
            || ' ?(?:(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?(?: [a-z]{3,4}|\[.+\])?|([a-z][-\w/]*))?$',
            [
                'first', 'second', 'third', 'day_a', 'month_a', 'year_a', 'month_b', 'day_b',
                'year_b', 'year_c', 'month_c', 'day_c', 'year_d', 'month_d', 'day_d',
                'hour', 'minute', 'seconds', 'fraction', 'half', 'sign', 'hours', 'minutes', 'zone'
            ]
        ) as part,
        case
            when regexp_matches(rare, '^\d+([.,]\d+)?(e0|[.,]\d{9,}[eE]\+?\d+)?$')
                then try_cast(replace(rare, ',', '.') as double)
        end as numeral
    from spaced
),

numbered as (
    select
        *,
        length(part.first) in (1, 2) as has_order,
        try_cast(
            if(length(part.first) = 4, part.first, part.third)
            || part.year_a || part.year_b || part.year_c || part.year_d as integer
        ) as written_year,
        coalesce(
            try_cast(part.second || part.month_d as integer),
            list_position(
                ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'],
                lower(left(part.month_a || part.month_b || part.month_c, 3))
            )
        ) as month,
        try_cast(
            if(length(part.first) = 4, part.third, part.first)
            || part.day_a || part.day_b || part.day_c || part.day_d as integer
        ) as day,
        cast('0' || part.hour as bigint) as hour,
        cast('0' || part.minute as bigint) as minute,
        cast('0' || part.seconds as bigint) as second,
        case
            when part.sign <> ''
                then
                    cast(part.sign || '1' as bigint)
                    * (cast(part.hours as bigint) * 60 + cast('0' || part.minutes as bigint))
            -- Only abbreviations that mean one thing: CST, IST and BST each mean several.
            when part.zone <> '' then 60 * (case upper(part.zone)
                when 'Z' then 0 when 'UTC' then 0 when 'GMT' then 0 when 'CET' then 1 when 'CEST' then 2
                when 'EET' then 2 when 'EEST' then 3 when 'JST' then 9 when 'EST' then -5 when 'EDT' then -4
                when 'MST' then -7 when 'MDT' then -6 when 'PST' then -8 when 'PDT' then -7
            end)
        end as offset_minutes
    from split
),

clocked as (
    select
        *,
        written_year + case when written_year < 69 then 2000 when written_year < 100 then 1900 else 0 end
            as year,
        case
            when (part.sign <> '' and part.hour = '') or minute > 59 or second > 60 then null
            when part.half = '' then if(hour < 24 or hour + minute + second = 24, hour, null)
            when hour <= 12 then hour % 12 + if(lower(part.half) = 'p', 12, 0)
            when lower(part.half) = 'p' and hour < 24 then hour
        end * 3600000000
        + minute * 60000000 + second * 1000000 + cast(rpad(part.fraction, 6, '0') as bigint) as time_of_day,
        case
            when instant is not null then instant
            {% for unit in EPOCH_UNITS %}
            when numeral >= 6e8 * {{ unit }} and numeral < 7e9 * {{ unit }}
                then cast(round(numeral * {{ 1000000 / unit }}) as bigint)
            {% endfor %}
        end as utc
    from numbered
),

both_ways as (
    select
        *,
        case
            when rare is null or utc is not null then coalesce(iso_clock, utc, day_first_clock)
            -- A spreadsheet's day number.
            when numeral between 32000 and 73000 then cast(round((numeral - 25569) * 864e5) as bigint) * 1000
            else epoch_us(try_cast(year || '-' || month || '-' || day as timestamp)) + time_of_day
        end as day_first,
        case
            when rare is null then month_first_clock
            when has_order
                then epoch_us(try_cast(year || '-' || day || '-' || month as timestamp)) + time_of_day
        end as month_first,
        if(utc is not null, 0, offset_minutes * 60000000) as own_offset,
        if(part.zone <> '', part.zone, {{ literal(plan.timezone) }}) as zone
    from clocked
),

hinted as (
    select
        *,
        coalesce(day_first, month_first) as value_clock,
        case when day_first <> month_first then month_first end as other_clock,
        case
            -- From March 2030 on, the digits of an epoch may spell a date instead.
            when utc >= 1900000000000000 and regexp_matches(cell, '^\d{9}')
                then if(regexp_matches(cell, '{{ SPELLS_A_DATE }}'), 'late date', 'late epoch')
            when day_first <> month_first then 'either'
            when day_first is null and month_first is not null then 'other'
            when month_first is not null or day_first is null then null
            when day_first_clock is not null or has_order then 'usual'
        end as hint
    from both_ways
),

shifted as (
    select
        hinted.*,
    {% for reading in ('value', 'other') %}
    hinted.{{ reading }}_clock - coalesce(
        hinted.own_offset,
        {% if has_zones %}
        case
            when hinted.{{ reading }}_clock < {{ reading }}_week.changes_at
                then {{ reading }}_week.earlier
            else {{ reading }}_week.later
        end,
        {% endif %}
        if(hinted.zone = 'UTC', 0, null)
    ) as {{ reading }}_utc{{ ',' if loop.first }}
    {% endfor %}
    from hinted
    {% for reading in ('value', 'other') if has_zones %}
    left join zone_offsets as {{ reading }}_week
        on
            hinted.zone = {{ reading }}_week.zone
            and (hinted.{{ reading }}_clock - {{ EARLIEST }}) // {{ WEEK }} = {{ reading }}_week.week
    {% endfor %}
)

select
    *,
    -- Years such as 0001 and 9999 stand for "unknown".
    case
        when value_utc >= {{ EARLIEST }} and value_utc < {{ LATEST }} then make_timestamp(value_utc)
    end as value,
    make_timestamp(other_utc) as other
from shifted
