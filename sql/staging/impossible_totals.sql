-- One row if a row of totals cannot be true: the first such, and why.
select
    file,
    line,
    experiment,
    variant,
    case
        when users < 0 or users <> floor(users) then 'the number of users must be whole, and not negative'
        when conversions < 0 or conversions <> floor(conversions)
            then
                'conversions must be a whole number, and not negative. '
                || 'For a rate or an average, use the columns mean and variance'
        when conversions > users
            then
                'there are more conversions than users. '
                || 'Count each user once, or use the columns mean and variance'
        when conversions is null and mean is null then 'the row has neither conversions nor a mean'
        when variance < 0 or standard_deviation < 0 then 'a variance or standard deviation cannot be negative'
    end as cause,
    conversions is null and mean is null as lacks_outcome
from ({{ relation }}) as totals
where cause is not null
order by place
limit 1
