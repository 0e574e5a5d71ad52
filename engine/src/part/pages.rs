//! A section that holds a page for each granule of a run.
//!
//! ```text
//! a u32 offset for each page, and one for their end
//! the pages
//! ```

use std::io;
use std::ops::Range;

use grainlog_index::{ByteReader, Damage, Section};

/// `encode` appends the page of one granule.
pub(super) fn encode(
    granules: usize,
    mut encode: impl FnMut(usize, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let mut section = vec![0; (granules + 1) * size_of::<u32>()];
    let mut offsets = vec![section.len()];
    for granule in 0..granules {
        encode(granule, &mut section)?;
        offsets.push(section.len());
    }
    for (slot, offset) in section.as_chunks_mut().0.iter_mut().zip(offsets) {
        *slot = u32::try_from(offset).map_err(io::Error::other)?.to_le_bytes();
    }
    Ok(section)
}

/// Where in the section a page's two offsets are.
#[inline]
pub(super) fn offsets_of(granule: u32) -> Range<usize> {
    granule as usize * size_of::<u32>()..(granule as usize + 2) * size_of::<u32>()
}

/// Where in the section a page is.
#[inline]
pub(super) fn span(section: Section<'_>, granule: u32) -> Result<Range<usize>, Damage> {
    let offsets = offsets_of(granule);
    let mut offsets = ByteReader::new(section.read(offsets.start, offsets.len())?);
    let (start, end) = (offsets.u32()? as usize, offsets.u32()? as usize);
    if start <= end { Ok(start..end) } else { Err(Damage::OUT_OF_BOUNDS) }
}

#[inline]
pub(super) fn page(section: Section<'_>, granule: u32) -> Result<&[u8], Damage> {
    span(section, granule).and_then(|span| section.read(span.start, span.len()))
}
