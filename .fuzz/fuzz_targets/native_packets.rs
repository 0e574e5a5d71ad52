//! Any bytes give packets or an error, and a client's packet that was read can be written and read again.
#![no_main]

use grainlog_protocol::{ClientHello, ClientPacket, Codec, Revision, ServerPacket};

/// The first byte picks a revision from here up, and whether blocks are compressed.
const OLDEST_REVISION: u64 = 54_405;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, stream)) = input.split_first() else { return };
    let Ok(revision) = Revision::agree(OLDEST_REVISION + u64::from(choice / 2)) else { return };
    let codec = Codec { revision, compressed: choice % 2 == 1 };

    _ = ClientHello::read(&mut &*stream);
    _ = ServerPacket::read(&mut &*stream, codec);
    let mut stream = stream;
    while let Ok(packet) = ClientPacket::read(&mut stream, codec).and_then(ClientPacket::unpack) {
        let mut written = Vec::new();
        packet.write(codec, &mut written);
        ClientPacket::read(&mut &written[..], codec).unwrap();
    }
});
