//! The dates and times that a table's rows hold.

use grainlog_index::{ColumnId, ColumnTest, Comparison, Domain, Literal, Predicate, Scalar, word};
use grainlog_types::ColumnType;
use grainlog_types::calendar::SECONDS_PER_DAY;

use crate::column::{ColumnLayout, Sparse};
use crate::part::Part;
use crate::platform::Step;
use crate::segment::ListedSegment;
use crate::{ColumnSchema, Result, TableSchema};

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The first and the last of some rows' times, in whole seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeSpan {
    /// The earliest.
    pub first: i64,
    /// The latest, which the span includes.
    pub last: i64,
}

impl TimeSpan {
    /// Of the rows' own times. `None` if the part's rows have none.
    pub(crate) fn of(part: &Part, schema: &TableSchema) -> Result<Option<Self>> {
        TimeColumn::of_rows(schema).map_or(Ok(None), |time| time.span(part))
    }

    pub(crate) fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// A column of dates or times.
#[derive(Clone, Copy)]
pub(crate) struct TimeColumn {
    pub(crate) id: ColumnId,
    pub(crate) layout: ColumnLayout,
    /// The length of one step of its type.
    pub(crate) nanos_per_tick: i128,
}

impl TimeColumn {
    /// `None` for a column of any other type.
    pub(crate) fn new(column: &ColumnSchema) -> Option<Self> {
        let nanos_per_tick = match column.ty.base() {
            ColumnType::Date | ColumnType::Date32 => i128::from(SECONDS_PER_DAY) * NANOS_PER_SECOND,
            ColumnType::DateTime(_) => NANOS_PER_SECOND,
            ColumnType::DateTime64(digits, _) => NANOS_PER_SECOND / 10i128.pow((*digits).into()),
            _ => return None,
        };
        Some(Self { id: column.id, layout: ColumnLayout::of(&column.ty), nanos_per_tick })
    }

    /// The column that says how old rows are: the best of the table's times by which it is safe to drop a partition.
    pub(crate) fn of_rows(schema: &TableSchema) -> Option<Self> {
        let mut times = schema.ranked_times();
        // By any other time, the partition that is being written could look like the oldest.
        let decides_partition =
            |column: &&ColumnSchema| !column.ty.is_date() && schema.key_reads(&schema.partition_by, column);
        if times.iter().any(decides_partition) {
            times.retain(decides_partition);
        }
        // Ingest may have added a Nullable `ts`, which the earlier rows lack. A table is not arranged by such a one.
        let is_in_every_row = |column: &&&ColumnSchema| {
            let clues = schema.time_clues(column);
            !column.ty.is_nullable() || clues.is_in_partition || clues.starts_ttl || clues.is_in_key
        };
        times
            .iter()
            .find(is_in_every_row)
            .or(times.first())
            .copied()
            .or_else(|| partition_time(schema))
            .and_then(Self::new)
    }

    /// The column whose time decides a row's partition, if one does.
    pub(crate) fn of_partitions(schema: &TableSchema) -> Option<Self> {
        partition_time(schema).and_then(Self::new)
    }

    /// A row's time in steps of the column's type. `None` for NULL.
    pub(crate) fn ticks(self, value: Option<Scalar<'_>>) -> Option<i128> {
        let Some(Scalar::Word(word)) = value else { return None };
        Some(if self.layout.domain == Domain::Signed { word::to_i64(word).into() } else { word.into() })
    }

    /// A row's time in seconds since 1970. `values` is `None` for rows that lack the column.
    pub(crate) fn seconds_at(self, values: Option<&Sparse>, row: usize) -> Option<i64> {
        self.seconds(values.map_or(self.layout.default, |values| values.get(row, self.layout)))
    }

    pub(crate) fn seconds(self, value: Option<Scalar<'_>>) -> Option<i64> {
        Some((self.ticks(value)? * self.nanos_per_tick).div_euclid(NANOS_PER_SECOND) as i64)
    }

    /// `None` if the part's rows have no time.
    pub(crate) fn span(self, part: &Part) -> Result<Option<TimeSpan>> {
        let _step = Step::begin();
        let range = part.whole_summary(self.id, self.layout)?.range;
        let seconds = range.and_then(|(min, max)| self.seconds(Some(min)).zip(self.seconds(Some(max))));
        part.check_intact()?;
        Ok(seconds.map(|(first, last)| TimeSpan { first, last }))
    }

    pub(crate) fn compare(self, comparison: Comparison, ticks: i128) -> Predicate {
        Predicate::Column(self.id, ColumnTest::Compare(comparison, Literal::Int(ticks)))
    }

    /// True of the rows of that second, and of all before it.
    pub(crate) fn until(self, second: i64) -> Predicate {
        let last_nano = (i128::from(second) + 1) * NANOS_PER_SECOND - 1;
        self.compare(Comparison::LessOrEqual, last_nano.div_euclid(self.nanos_per_tick))
    }
}

/// A visible column comes first: a hidden one, such as `toStartOfMonth(ts)`, is coarser.
fn partition_time(schema: &TableSchema) -> Option<&ColumnSchema> {
    let times = schema.declared_columns().filter(|column| column.ty.is_temporal() && column.is_stored());
    times.filter(|column| schema.key_reads(&schema.partition_by, column)).min_by_key(|column| column.is_hidden())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ColumnRole;

    #[test]
    fn a_rows_time_is_what_its_table_is_arranged_by() -> grainlog_types::Result<()> {
        for (columns, partition, expected) in [
            ("birthday Date, ts DateTime", "toYYYYMMDD(ts)", "ts"),
            ("birthday Date, ts DateTime", "toYear(birthday)", "ts"),
            ("birthday Date, seen DateTime", "service", "seen"),
            ("birthday Date32, seen DateTime", "service", "seen"),
            ("signed_up DateTime, at DateTime64(3)", "toYYYYMM(at)", "at"),
            ("at DateTime, created_at DateTime", "toYYYYMM(`created_at`)", "created_at"),
            ("deadline DateTime, Timestamp DateTime64(9)", "service", "Timestamp"),
            ("day Date, ts Nullable(DateTime64(9))", "toYYYYMM(day)", "day"),
            ("day Date, ts Nullable(DateTime64(9))", "service", "day"),
            ("ts Nullable(DateTime64(9))", "service", "ts"),
            ("deadline DateTime, ts Nullable(DateTime)", "toYYYYMM(ts)", "ts"),
            ("deadline DateTime, day Date", "toYYYYMM(day)", "day"),
            ("time DateTime, booked DateTime", "toYYYYMM(booked)", "booked"),
            ("at DateTime, ts DateTime", "toYYYYMM(at)", "at"),
            ("began DateTime, ended DateTime", "service", "began"),
        ] {
            let mut schema = TableSchema::default();
            for (name, ty) in columns.split(", ").filter_map(|column| column.split_once(' ')) {
                schema.add_column(name, ty.parse()?, ColumnRole::Plain, Vec::new());
            }
            let role = ColumnRole::Hidden(partition.into());
            schema.partition_by = vec![schema.add_column(partition, ColumnType::UInt32, role, Vec::new())];
            let chosen = TimeColumn::of_rows(&schema).and_then(|time| schema.column(time.id));
            assert_eq!(chosen.map(|column| column.name.as_str()), Some(expected), "{columns} by {partition}");
        }
        Ok(())
    }
}
