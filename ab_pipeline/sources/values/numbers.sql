-- One row per cell: its number with a decimal point, and with a decimal comma where both fit.
with spaced as (
    select
        regexp_replace(
            translate(cell, '０１２３４５６７８９．，−–’', '0123456789.,--'''),
            '[\s\pZ]+', ' ', 'g'
        ) as cell
    from cells
),

unwrapped as (
    select
        -- Nobody prices in thousandths of a dollar, so $1,234 has one reading.
        regexp_matches(cell, '^[-(]?[$£¥] ?-?\d') as is_point_currency,
        trim(regexp_replace(
            -- A spreadsheet's accounting format shows 0 as a dash beside the currency.
            regexp_replace(cell, '^(\p{Sc} ?-|- ?\p{Sc})$', '0'),
            '(?:US|[ACRS]|AU|CA|NZ|HK|MX)?\p{Sc}|zł|Kč|kr\.?|Fr\.|Rs\.?|'
            || 'USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|SGD|HKD',
            ''
        )) as cell
    from spaced
),

signed as (
    select
        is_point_currency,
        regexp_extract(
            cell, '^([-+(]?) ?(.*?) ?(%?)([-)]?)$', ['before', 'digits', 'percent', 'after']
        ) as part
    from unwrapped
),

fitted as (
    select
        is_point_currency,
        part.digits,
        case part.before || '_' || part.after
            when '_' then 1 when '+_' then 1 when '-_' then -1 when '_-' then -1 when '(_)' then -1
        end as sign,
        if(part.percent = '%', 100, 1) as divisor,
        regexp_full_match(
            part.digits,
            '(\d*|[1-9]\d{0,2}((,\d\d)*,\d{3}|([, '']\d{3})+))(\.\d*)?([eE][-+]?\d+)?'
        ) as fits_point,
        regexp_full_match(
            part.digits, '(\d*|[1-9]\d{0,2}([. '']\d{3})+)(,\d*)?([eE][-+]?\d+)?'
        ) as fits_comma
    from signed
),

both_ways as (
    select
        is_point_currency,
        digits,
        if(fits_point, try_cast(translate(digits, ', ''', '') as double), null)
        * sign / divisor as with_point,
        if(fits_comma, try_cast(translate(digits, ',. ''', '.') as double), null)
        * sign / divisor as with_comma
    from fitted
),

hinted as (
    select
        with_point,
        with_comma,
        case
            -- With an exponent, it is a program's number and says nothing about the others.
            when with_point = with_comma or contains(digits, 'e') then null
            when with_point is not null and with_comma is null then 1
            when with_point is null and with_comma is not null then 2
            when with_point is null then null
            when contains(digits, ',') then if(is_point_currency or $is_count, 1, 3)
            when $is_count and with_point <> floor(with_point) then 2
            else 4
        end as hint
    from both_ways
)

select
    if(hint = 2, with_comma, coalesce(with_point, with_comma)) as value,
    if(hint > 2, with_comma, null) as other,
    hint
from hinted
