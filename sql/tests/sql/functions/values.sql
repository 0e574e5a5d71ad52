CREATE TABLE v (
    id UInt8, i Int32, u UInt8, big UInt64, f Float64, maybe Nullable(Int16), ok Bool,
    s String, n Nullable(String), tag LowCardinality(String), number String, when String, json String, uuid UUID,
    d Date, t DateTime, fine DateTime64(6, 'Europe/Berlin'), ints Array(Int32), words Array(String), m Map(String, String)
) ENGINE = MergeTree ORDER BY id;
INSERT INTO v VALUES
(1, -7, 200, 18446744073709551615, -2.5, -3, true,
    'GET /a_b?x=1 took 15ms', 'a,b,,c', 'Error', '42', '2024-02-29 23:59:58', '{"a":{"b":[1,-2.5,"x"]},"s":"é\\n","ok":true,"n":7}',
    '61f0c404-5cb3-11e7-907b-a6006ad3dba0', '2024-02-29', '2024-02-29 23:59:58', '2024-03-31 03:30:00.123456', [3, -1, 3], ['b', '', 'a'], {'k': 'v', 'e': ''}),
(2, 0, 0, 0, 0, NULL, false,
    '', NULL, '', '', 'soon', '',
    '00000000-0000-0000-0000-000000000000', '1971-01-01', '1971-01-01 00:00:00', '1999-12-31 23:59:59.999999', [], [], {}),
(3, 2147483647, 3, 1536, 1234.5678, 5, true,
    '  Ünï CODE\tcafé ', '', 'warn', '-1.5e1', '2021-01-03 04:05:06', '[{"a":1}, null, "9"]',
    'ffffffff-0000-4000-8000-000000000001', '2021-01-03', '2021-01-03 12:34:56', '2021-10-31 12:00:00.5', [5], ['a'], {'x': 'k'});
