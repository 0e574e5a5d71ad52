"""The log table that OpenTelemetry's ClickHouse exporter declares, and the queries that Grafana's plugin puts to it."""

from dataclasses import dataclass

LABEL = "LowCardinality(String)"
ATTRIBUTES = f"Map({LABEL}, String)"

# What the exporter fills in both layouts.
COLUMNS = {
    "Timestamp": "DateTime64(9)",
    "TraceId": "String",
    "SpanId": "String",
    "TraceFlags": "UInt8",
    "SeverityText": LABEL,
    "SeverityNumber": "UInt8",
    "ServiceName": LABEL,
    "Body": "String",
    "ResourceSchemaUrl": LABEL,
    "ResourceAttributes": ATTRIBUTES,
    "ScopeSchemaUrl": LABEL,
    "ScopeName": "String",
    "ScopeVersion": LABEL,
    "ScopeAttributes": ATTRIBUTES,
    "LogAttributes": ATTRIBUTES,
}

MATERIALIZED_KEYS = [
    *(f"k8s.{kind}.name" for kind in ("cluster", "container", "deployment", "namespace", "node", "pod")),
    "k8s.pod.uid",
    "deployment.environment.name",
]

# The volume panel counts a row under each level that has one of these in its severity.
LEVELS = {
    "critical": ["critical", "fatal", "crit", "alert", "emerg"],
    "error": ["error", "err", "eror"],
    "warn": ["warn", "warning"],
    "info": ["info", "information", "informational"],
    "debug": ["debug", "dbug"],
    "trace": ["trace"],
    "unknown": ["unknown"],
}


@dataclass(frozen=True)
class Layout:
    table: str
    extra_columns: list[str]
    tokenized: str
    keys: str
    expiring_time: str
    range_column: str
    """What Grafana puts its time range on."""
    newest_first: str

    def create(self, ttl_days: int | None = None) -> str:
        codecs = {"DateTime64(9)": " CODEC(Delta(8), ZSTD(1))", "UInt8": ""}
        elements = [f"`{name}` {kind}{codecs.get(kind, ' CODEC(ZSTD(1))')}" for name, kind in COLUMNS.items()]
        elements += self.extra_columns
        elements.append("INDEX idx_trace_id TraceId TYPE bloom_filter(0.001) GRANULARITY 1")
        elements += [
            f"INDEX idx_{short}_attr_{side} map{side.title()}s({owner}Attributes) TYPE bloom_filter(0.01) GRANULARITY 1"
            for short, owner in (("res", "Resource"), ("scope", "Scope"), ("log", "Log"))
            for side in ("key", "value")
        ]
        elements.append(f"INDEX idx_body {self.tokenized} TYPE tokenbf_v1(32768, 3, 0) GRANULARITY 8")
        ttl = f"TTL {self.expiring_time} + toIntervalDay({ttl_days})" if ttl_days else ""
        return (
            f"CREATE TABLE IF NOT EXISTS {self.table} ({', '.join(elements)}) ENGINE = MergeTree() {self.keys} {ttl} "
            "SETTINGS index_granularity = 8192, ttl_only_drop_parts = 1"
        )

    def list_query(self, first: int, last: int, condition: str = "", limit: int = 1000) -> str:
        """The newest lines between two Unix times."""
        return (
            'SELECT Timestamp as "timestamp", Body as "body", SeverityText as "level", TraceId as "traceID", '
            f"ResourceAttributes, ScopeAttributes, LogAttributes FROM {self.table} "
            f"WHERE {_filters(self.range_column, first, last, condition)} ORDER BY {self.newest_first} LIMIT {limit}"
        )

    def volume_query(self, first: int, last: int, condition: str = "", unit: str = "MINUTE") -> str:
        """The bars above the list."""
        time = self.range_column.replace("timestamp", "Timestamp")
        sums = ", ".join(
            f'sum(multiSearchAny(toString("SeverityText"), {[*words, *map(str.upper, words), *map(str.title, words)]}))'
            f" as {level}"
            for level, words in LEVELS.items()
        )
        return (
            f'SELECT toStartOfInterval("{time}", INTERVAL 1 {unit}) as "time", {sums} FROM {self.table} '
            f"WHERE {_filters(time, first, last, condition)} GROUP BY time ORDER BY time ASC"
        )


def _filters(time: str, first: int, last: int, condition: str) -> str:
    in_range = f"( {time} >= toDateTime({first}) AND {time} <= toDateTime({last}) )"
    return f"{in_range} AND ( {condition} )" if condition else in_range


LAYOUTS = {
    # From version 0.151 of the exporter.
    "current": Layout(
        table='"otel"."logs"',
        extra_columns=[
            "`EventName` String COMMENT 'The name of an event' CODEC(ZSTD(1))",
            *(
                f"`__otel_materialized_{key}` {LABEL} MATERIALIZED ResourceAttributes['{key}'] CODEC(ZSTD(1))"
                for key in MATERIALIZED_KEYS
            ),
        ],
        tokenized="lower(Body)",
        keys="PARTITION BY toDate(Timestamp) ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)",
        expiring_time="toDateTime(Timestamp)",
        range_column="timestamp",
        newest_first="timestamp DESC",
    ),
    "older": Layout(
        table='"otel"."older_logs"',
        extra_columns=["TimestampTime DateTime DEFAULT toDateTime(Timestamp)"],
        tokenized="Body",
        keys="PARTITION BY toDate(TimestampTime) PRIMARY KEY (ServiceName, TimestampTime) "
        "ORDER BY (ServiceName, TimestampTime, Timestamp)",
        expiring_time="TimestampTime",
        range_column="TimestampTime",
        newest_first="(TimestampTime, timestamp) DESC",
    ),
}
