//! A page for each granule of a run, and a table of where each starts: a u32 for each page, and one for their end.
//!
//! A column's table is kept apart from its pages, beside the tables of the other columns. One request to a store then
//! tells where all of a query's pages are.

use std::io;
use std::ops::Range;

use grainlog_index::{ByteReader, Damage, Section};

#[derive(Default)]
pub(super) struct EncodedPages {
    pub(super) offsets: Vec<u8>,
    pub(super) pages: Vec<u8>,
}

/// `encode` appends the page of one granule.
pub(super) fn encode(
    granules: usize,
    encode: impl FnMut(usize, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<EncodedPages> {
    encode_after(Vec::new(), granules, encode)
}

/// One section that starts with the table, and so serves as both.
pub(super) fn encode_with_offsets(
    granules: usize,
    encode: impl FnMut(usize, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let EncodedPages { offsets, mut pages } =
        encode_after(vec![0; (granules + 1) * size_of::<u32>()], granules, encode)?;
    pages[..offsets.len()].copy_from_slice(&offsets);
    Ok(pages)
}

fn encode_after(
    mut pages: Vec<u8>,
    granules: usize,
    mut encode: impl FnMut(usize, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<EncodedPages> {
    let mut offsets = Vec::new();
    for granule in 0..=granules {
        offsets.extend(u32::try_from(pages.len()).map_err(io::Error::other)?.to_le_bytes());
        if granule < granules {
            encode(granule, &mut pages)?;
        }
    }
    Ok(EncodedPages { offsets, pages })
}

/// Where in the table a page's two offsets are.
#[inline]
pub(super) fn offsets_of(granule: u32) -> Range<usize> {
    granule as usize * size_of::<u32>()..(granule as usize + 2) * size_of::<u32>()
}

/// Where among the pages one is.
#[inline]
pub(super) fn span(table: Section<'_>, granule: u32) -> Result<Range<usize>, Damage> {
    let offsets = offsets_of(granule);
    let mut offsets = ByteReader::new(table.read(offsets.start, offsets.len())?);
    let (start, end) = (offsets.u32()? as usize, offsets.u32()? as usize);
    if start <= end { Ok(start..end) } else { Err(Damage::OUT_OF_BOUNDS) }
}

#[inline]
pub(super) fn page<'a>(table: Section<'_>, pages: Section<'a>, granule: u32) -> Result<&'a [u8], Damage> {
    span(table, granule).and_then(|span| pages.read(span.start, span.len()))
}
