//! All of one rare key's values in one run. They take no room in the granules that lack the key.
//!
//! ```text
//! flags u8, with the domain in the low two bits
//! the rows that have a value, as `codec::postings` has them
//! if CONSTANT: the value
//! otherwise: unless they are a few words, the count of NaNs varint, and a min and a max
//!            if FILTERED: a length varint, and a bloom filter of the values
//!            the values, as `codec::words` or `codec::text` has them
//!
//! a value or a bound: a length varint and the bytes, or a varint word, which is zigzag for a signed number
//! ```

use std::io;

use grainlog_index::{
    BloomBuilder, ByteReader, Damage, Domain, Scalar, Section, Summary, cut_bounds, put_bytes, put_varint, word,
};

use super::run_values::RunValues;
use crate::codec::postings::{self, Postings};
use crate::codec::text::{self, Numeral, TextPage};
use crate::codec::words::{self, Words};
use crate::codec::{NullMask, Templates, decode_domain, encode_domain};
use crate::column::{ColumnLayout, Sparse};
use crate::page::PageValues;
use crate::zigzag::{unzigzag, zigzag};

const CONSTANT: u8 = 4;
const FILTERED: u8 = 8;

/// A key is rare if at most one row in this many has it. Its pages would be mostly headers and summaries.
const ROWS_PER_RARE_VALUE: usize = 16;
/// So few values are rare however short the run is.
const ALWAYS_RARE_VALUES: usize = 64;
/// A search tests all of a rare key's values, and reading one may decompress them all. Past these sizes, indexes and
/// templates pay for themselves.
const MAX_VALUES: usize = 8192;
const MAX_BYTES: usize = 16 << 10;

/// So few words are summarized about as soon as a stored summary is read, and it would be half of their size.
const MAX_UNSUMMARIZED_WORDS: usize = 16;
/// Fewer values are tested sooner than a filter is probed.
const MIN_FILTERED_VALUES: usize = 64;
/// Whole numbers that span this much are likely to be ids, and so to be sought one at a time.
const MIN_FILTERED_SPAN: u64 = 1 << 24;
/// A filter takes as much room for one granule as for eight, so the values are dealt among that many.
const FILTER_SHARES: usize = 8;
const FILTER_RATE: f64 = 0.004;

/// A rare key's run, encoded and not yet in the file.
pub(super) struct EncodedValues {
    pub(super) bytes: Vec<u8>,
    /// The rows that have a value, each with the memory that it takes once decoded.
    pub(super) rows: Vec<u32>,
    pub(super) sizes: Vec<u32>,
}

/// `None` unless the column is rare among the run's `rows`. NULLs count as no value.
pub(super) fn encode(column: &Sparse<RunValues>, rows: usize) -> io::Result<Option<EncodedValues>> {
    let count = column.values.count_values();
    let is_few = count <= ALWAYS_RARE_VALUES.max(rows / ROWS_PER_RARE_VALUE).min(MAX_VALUES);
    if !is_few || column.values.distinct_bytes() > MAX_BYTES {
        return Ok(None);
    }
    let held = (0..column.values.len()).filter_map(|position| Some((position, column.values.get(position)?)));
    let (positions, values): (Vec<_>, Vec<_>) = held.unzip();
    let listed: Vec<_> = positions.iter().map(|&position| column.row_of(position) as u32).collect();
    let domain = column.values.domain();
    let mut out = vec![encode_domain(domain)];
    postings::encode(&listed, rows, &mut out);

    if let Some(&only) = values.first().filter(|first| values.iter().all(|value| value == *first)) {
        out[0] |= CONSTANT;
        put_value(only, domain, &mut out);
    } else if let RunValues::Bytes(coded) = &column.values {
        let distinct: Vec<_> = coded.values.iter().collect();
        let (min, max) = (distinct.iter().min(), distinct.iter().max());
        put_varint(&mut out, 0);
        min.zip(max).into_iter().flat_map(|(min, max)| cut_bounds(min, max)).for_each(|end| put_bytes(&mut out, &end));
        if !Numeral::are_all_small(&coded.values) {
            put_filter(&distinct.iter().map(|value| Scalar::Bytes(value)).collect::<Vec<_>>(), &mut out);
        }
        let codes: Vec<_> = positions.iter().map(|&position| coded.codes[position].into()).collect();
        text::encode(None, &distinct, &codes, &mut out)?;
    } else if let RunValues::Words(all) = &column.values {
        let words: Vec<_> = positions.iter().map(|&position| all.words[position]).collect();
        if count > MAX_UNSUMMARIZED_WORDS
            && let summary = Summary::of_words(count as u32, domain, words.iter().copied())
            && let Some((min @ Scalar::Word(least), max @ Scalar::Word(greatest))) = summary.range
        {
            put_varint(&mut out, summary.nans.into());
            [min, max].into_iter().for_each(|end| put_value(end, domain, &mut out));
            if domain != Domain::Float && greatest - least >= MIN_FILTERED_SPAN {
                put_filter(&values, &mut out);
            }
        }
        words::encode(&words, domain == Domain::Float, &mut out);
    }
    let size = |value: &Scalar<'_>| size_of::<u64>() + if let Scalar::Bytes(bytes) = value { bytes.len() } else { 0 };
    Ok(Some(EncodedValues { bytes: out, rows: listed, sizes: values.iter().map(|value| size(value) as u32).collect() }))
}

fn put_value(value: Scalar<'_>, domain: Domain, out: &mut Vec<u8>) {
    match value {
        Scalar::Bytes(bytes) => put_bytes(out, bytes),
        Scalar::Word(word) if domain == Domain::Signed => put_varint(out, zigzag(word::to_i64(word))),
        Scalar::Word(word) => put_varint(out, word),
    }
}

fn read_value<'a>(reader: &mut ByteReader<'a>, domain: Domain) -> Result<Scalar<'a>, Damage> {
    Ok(match domain {
        Domain::Bytes => Scalar::Bytes(reader.bytes()?),
        Domain::Signed => Scalar::Word(word::from_i64(unzigzag(reader.varint()?))),
        Domain::Unsigned | Domain::Float => Scalar::Word(reader.varint()?),
    })
}

fn put_filter(values: &[Scalar<'_>], out: &mut Vec<u8>) {
    if values.len() >= MIN_FILTERED_VALUES {
        let mut filter = BloomBuilder::default();
        for share in values.chunks(values.len().div_ceil(FILTER_SHARES)) {
            share.iter().for_each(|&value| filter.add(value));
            filter.end_granule();
        }
        out[0] |= FILTERED;
        put_bytes(out, &filter.finish(FILTER_RATE));
    }
}

/// A rare key's run, with only its head parsed.
pub(super) struct RareValues<'a> {
    pub(super) rows: Postings<'a>,
    /// Of the values alone, in the reader's domain.
    pub(super) summary: Summary<'a>,
    /// It holds the hashes of the stored words, so it is of no use once the column has widened.
    pub(super) filter: Option<Section<'a>>,
    pub(super) stored_bytes: usize,
    constant: Option<Scalar<'a>>,
    rest: ByteReader<'a>,
    stored: Domain,
    wanted: Domain,
}

impl<'a> RareValues<'a> {
    pub(super) fn parse(section: Section<'a>, run_rows: usize, layout: ColumnLayout) -> Result<Self, Damage> {
        let mut reader = ByteReader::new(section.read_all()?);
        let flags = reader.u8()?;
        let (stored, wanted) = (decode_domain(flags), layout.domain);
        stored.check_widens_to(wanted)?;
        let rows = Postings::parse(&mut reader, run_rows)?;
        let count = rows.len() as u32;
        let constant = (flags & CONSTANT != 0).then(|| read_value(&mut reader, stored)).transpose()?;
        let summary = match constant {
            Some(Scalar::Word(word::NAN)) if stored == Domain::Float => {
                Summary { rows: count, nans: count, ..Summary::default() }
            }
            Some(_) => Summary::constant(count, constant),
            None if stored != Domain::Bytes && rows.len() <= MAX_UNSUMMARIZED_WORDS => {
                let words: Vec<u64> = Words::parse(&mut { reader }, rows.len())?.first(rows.len());
                Summary::of_words(count, stored, words.iter().copied())
            }
            None => {
                let nans = count.min(reader.varint()? as u32);
                let range = Some((read_value(&mut reader, stored)?, read_value(&mut reader, stored)?));
                Summary { rows: count, nulls: 0, nans, range }
            }
        };
        let filter = (flags & FILTERED != 0).then(|| reader.bytes()).transpose()?.filter(|_| stored == wanted);
        let filter_end = section.start + section.len - reader.rest().len();
        Ok(Self {
            rows,
            summary: summary.widened(stored, wanted),
            filter: filter.map(|filter| Section { start: filter_end - filter.len(), len: filter.len(), ..section }),
            stored_bytes: section.len,
            constant: constant.map(|value| value.widened(stored, wanted)),
            rest: reader,
            stored,
            wanted,
        })
    }

    /// As a page with a row for each value.
    pub(super) fn values(&self) -> Result<PageValues<'a>, Damage> {
        let (mut reader, count) = (self.rest, self.rows.len());
        Ok(match self.stored {
            _ if self.constant.is_some() => PageValues::Constant(self.constant),
            Domain::Bytes => PageValues::Text(NullMask::NONE, TextPage::parse(reader, count, Templates::default())?),
            _ => PageValues::Words(NullMask::NONE, Words::parse(&mut reader, count)?.widened(self.stored, self.wanted)),
        })
    }
}
