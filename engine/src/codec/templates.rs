//! The templates that the pages of one lexicon refer to by number.
//!
//! ```text
//! count u32, where each ends u32, their bytes
//! ```

use std::io;

use grainlog_index::{ByteReader, Damage};

use crate::column::Strings;

#[derive(Clone, Copy, Default)]
pub(crate) struct Templates<'a> {
    ends: &'a [[u8; 4]],
    bytes: &'a [u8],
}

impl<'a> Templates<'a> {
    pub(crate) fn encode(templates: &Strings) -> io::Result<Vec<u8>> {
        u32::try_from(templates.data.len()).map_err(io::Error::other)?;
        let mut out = (templates.len() as u32).to_le_bytes().to_vec();
        out.extend(templates.ends().flat_map(|end| (end as u32).to_le_bytes()));
        out.extend(&templates.data);
        Ok(out)
    }

    pub(crate) fn open(section: &'a [u8]) -> Result<Self, Damage> {
        let mut reader = ByteReader::new(section);
        let count = reader.u32()? as usize;
        Ok(Self { ends: reader.take(count * size_of::<u32>())?.as_chunks().0, bytes: reader.rest() })
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, id: u64) -> Result<&'a [u8], Damage> {
        let end_of = |id: usize| self.ends.get(id).map(|end| u32::from_le_bytes(*end) as usize);
        let start = (id as usize).checked_sub(1).map_or(Some(0), end_of);
        start.zip(end_of(id as usize)).and_then(|(start, end)| self.bytes.get(start..end)).ok_or(Damage::OUT_OF_BOUNDS)
    }
}
