-- One row per cell: its number with a decimal point, and with a decimal comma where both fit.
-- `hint` is what the cell says about its column: `usual` proves a point and `other` a comma, `either`
-- fits both, and `likely` is 1.234, which is a thousand only where something else points that way.
with spaced as (
    select
        *,
        case
            when regexp_matches(cell, '[^ -~€£]|  |[rs]\.')
                then replace(replace(regexp_replace(
                    translate(cell, '０１２３４５６７８９．，−–’', '0123456789.,--'''), '[\s\pZ]+', ' ', 'g'
                ), 'r.', 'r'), 'Rs.', 'Rs')
            else cell
        end as amount
    from cells
),

split as (
    select
        *,
        regexp_extract(amount, '[.,]?\d([\d.,'' ]*\d)?[.,]?([eE][-+]?\d+)?') as digits
    from spaced
),

framed as (
    select
        *,
        replace(amount, digits, '#') as frame
    from split
),

fitted as (
    select
        *,
        case
            when frame = '#' then ''
            else regexp_extract(
                frame,
                '(?:US|[ACRS]|AU|CA|NZ|HK|MX)?\p{Sc}|zł|Kč|kr|Fr|Rs|'
                || 'USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|SGD|HKD'
            )
        end as currency,
        regexp_matches(
            digits, '^(\d*|[1-9]\d{0,2}((,\d\d)*,\d{3}|([, '']\d{3})+))(\.\d*)?([eE][-+]?\d+)?$'
        ) as fits_point,
        regexp_matches(digits, '^(\d*|[1-9]\d{0,2}([. '']\d{3})+)(,\d*)?([eE][-+]?\d+)?$') as fits_comma
    from framed
),

bare as (
    select
        *,
        replace(replace(frame, currency, ''), ' ', '') as signs,
        replace(replace(digits, ' ', ''), '''', '') as ungrouped
    from fitted
),

signed as (
    select
        *,
        case
            when signs in ('#', '+#') then 1
            when signs in ('-#', '#-', '(#)') then -1
            when signs in ('#%', '+#%') then 100
            when signs in ('-#%', '#%-', '(#%)') then -100
        end as divisor
    from bare
),

both_ways as (
    select
        *,
        case
            when fits_point then try_cast(replace(ungrouped, ',', '') as double) / divisor
        end as with_point,
        case
            when fits_comma then try_cast(replace(replace(ungrouped, '.', ''), ',', '.') as double) / divisor
        end as with_comma
    from signed
),

hinted as (
    select
        *,
        case
            when plain is not null then if(contains(written, '.'), 'usual', null)
            when with_point is null then if(with_comma is null, null, 'other')
            -- With an exponent, it is a program's number and says nothing about the others.
            when with_point = with_comma or contains(digits, 'e') then null
            when with_comma is null then 'usual'
            {% if kind == 'count' %}
            when contains(digits, ',') then 'usual'
            when with_point <> floor(with_point) then 'other'
            {% endif %}
            -- Nobody prices in thousandths of a dollar, so $1,234 has one reading.
            when contains(digits, ',') then if(regexp_matches(frame, '^[-(]?[$£¥] ?-?#'), 'usual', 'either')
            else 'likely'
        end as hint
    from both_ways
)

select
    *,
    case
        when plain is not null then plain
        when hint = 'other' then with_comma
        when abs(with_point) <= 1.7e308 then with_point
        -- A spreadsheet's accounting format shows 0 as a dash beside the currency.
        when currency <> '' and signs = '-' then 0
    end as value,
    case when hint in ('either', 'likely') then with_comma end as other
from hinted
