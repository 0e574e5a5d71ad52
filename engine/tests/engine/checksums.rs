//! Makes a changed part's checksums match again. The fuzz target `part_reader` includes this file too.

const BLOCK_BYTES: usize = 4096;
pub(crate) const TRAILER_BYTES: usize = 24;

/// The layout is in docs/file-format.md.
pub(crate) fn mend_checksums(part: &mut [u8]) {
    let trailer = part.len() - TRAILER_BYTES;
    let footer = trailer - u64::from_le_bytes(part[trailer..][..8].try_into().unwrap()) as usize;
    let checksum = crc32fast::hash(&part[footer..trailer + 12]);
    part[trailer + 12..][..4].copy_from_slice(&checksum.to_le_bytes());

    let blocks = footer.div_ceil(BLOCK_BYTES + 4);
    let (data, checksums) = part[..footer].split_at_mut(footer - 4 * blocks);
    for (block, checksum) in data.chunks(BLOCK_BYTES).zip(checksums.as_chunks_mut().0) {
        *checksum = crc32fast::hash(block).to_le_bytes();
    }
}
