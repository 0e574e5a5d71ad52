CREATE DATABASE other;
CREATE TABLE fine (
    n UInt64, ts DateTime64(3, 'UTC'), int8 Int8, int16 Int16, int32 Int32, int64 Int64, uint8 UInt8, uint16 UInt16,
    uint32 UInt32, uint64 UInt64, float32 Float32, float64 Float64, flag Bool, day Date, moment DateTime('Asia/Tokyo'),
    id UUID, level LowCardinality(String), sparse Nullable(Int32), user LowCardinality(Nullable(String)), message String,
    prose String, tags Array(String), labels Map(String, String), pair Tuple(Int16, Array(Nullable(Float64))),
    price Decimal(12, 2), total Decimal(30, 4), born Date32, bytes String, token String, trace String,
    gone String DEFAULT 'old', twice UInt64 MATERIALIZED n * 2,
    INDEX a int16 TYPE minmax, INDEX b uint16 TYPE set(4), INDEX c uint64 TYPE bloom_filter, INDEX d id TYPE bloom_filter(0.01),
    INDEX e message TYPE text(tokenizer = 'splitByNonAlpha'), INDEX f mapValues(labels) TYPE bloom_filter,
    INDEX g tags TYPE bloom_filter, INDEX h user TYPE set(0)
) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (flag, ts) TTL toDateTime(ts) + INTERVAL 70 YEAR
SETTINGS index_granularity = 4;
INSERT INTO fine SELECT *, 'new' FROM ({rows}) WHERE n < 150;
SYSTEM FLUSH TABLE fine;
INSERT INTO fine SELECT *, 'new' FROM ({rows}) WHERE n >= 150 AND n < 320;
OPTIMIZE TABLE fine FINAL;
ALTER TABLE fine DROP COLUMN gone;
INSERT INTO fine SELECT * FROM ({rows}) WHERE n >= 320 AND n < 340;
INSERT INTO fine SELECT * FROM ({rows}) WHERE n >= 340 AND n < 350;
CREATE TABLE other.coarse (
    n UInt64, ts DateTime64(3, 'UTC'), int8 Int8, int16 Int16, int32 Int32, int64 Int64, uint8 UInt8, uint16 UInt16,
    uint32 UInt32, uint64 UInt64, float32 Float32, float64 Float64, flag Bool, day Date, moment DateTime('Asia/Tokyo'),
    id UUID, level LowCardinality(String), sparse Nullable(Int32), user LowCardinality(Nullable(String)), message String,
    prose String, tags Array(String), labels Map(String, String), pair Tuple(Int16, Array(Nullable(Float64))),
    price Decimal(12, 2), total Decimal(30, 4), born Date32, bytes String, token String, trace String,
    INDEX a message TYPE tokenbf_v1(256, 2, 0)) ENGINE = MergeTree ORDER BY ts;
INSERT INTO other.coarse SELECT * FROM ({rows}) WHERE n < 2000;
SYSTEM FLUSH TABLE other.coarse;
INSERT INTO other.coarse SELECT * FROM ({rows}) WHERE n >= 2000;
INSERT INTO lines (ts, n, level, uint64, message) SELECT ts, n, level, uint64, message FROM ({rows}) WHERE n > 0;
SYSTEM FLUSH TABLE lines;
