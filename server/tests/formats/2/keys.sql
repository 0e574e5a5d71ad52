SELECT
    toInt64(number) AS n,
    toDateTime64('2026-03-01 10:00:00', 9, 'UTC') + toIntervalSecond(number) AS ts,
    concat('pod-', toString(number * 7 % 11)) AS pod,
    concat('node-', toString(number * 7 % 11 % 3)) AS node,
    toInt64(8000 + number * 7 % 11) AS port,
    if(number < 1200, number % 100, number % 400 / 4) AS took,
    if(number < 2400, number % 7 * 100, number / 8) AS size,
    lower(hex(reverse(toString(toUInt64(number * 11400714819323198485))))) AS request,
    toString(number * 37 % 1009 / 10) AS numeral,
    if(number % 90 = 0, toInt64(number), NULL) AS rare_number,
    if(number % 70 = 1, concat('job ', toString(number)), NULL) AS rare_text,
    if(number % 500 = 2, 'always the same', NULL) AS rare_constant,
    if(number > 2410, true, NULL) AS late
FROM numbers(2420)
