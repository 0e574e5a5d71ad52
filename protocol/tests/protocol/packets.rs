//! Packets, at every revision.

use std::time::Duration;

use grainlog_protocol::{
    ClientHello, ClientPacket, Codec, Granules, ProfileInfo, Progress, Query, Revision, ServerHello, ServerPacket,
};
use grainlog_types::{Error, ErrorCode};

fn codecs() -> impl Iterator<Item = (u64, Codec)> {
    (54412..=54460).map(|number| (number, Codec { revision: Revision::agree(number).unwrap(), compressed: true }))
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

#[test]
fn what_a_client_sends_round_trips() {
    for (number, codec) in codecs() {
        let hello =
            ClientHello { revision: number, database: "logs".into(), user: "é".into(), ..ClientHello::default() };
        let query = Query {
            id: "id".into(),
            sql: "SELECT {text:String}".into(),
            settings: pairs(&[("max_threads", "300"), ("send_logs_level", "none")]),
            parameters: if number >= 54459 { pairs(&[("text", r"it's a\tb\\")]) } else { Vec::new() },
            compressed: true,
        };
        let packets = [
            ClientPacket::Query(query),
            ClientPacket::end_of_data(),
            ClientPacket::Cancel,
            ClientPacket::Ping,
            ClientPacket::TablesStatus(pairs(&[("logs", "nginx")])),
            ClientPacket::Scalar("_shard_count".into()),
        ];
        let mut bytes = Vec::new();
        hello.write(&mut bytes);
        ClientHello::write_addendum(codec.revision, &mut bytes);
        packets.iter().for_each(|packet| packet.write(codec, &mut bytes));

        let rest = &mut &bytes[..];
        assert_eq!(ClientHello::read(rest).unwrap(), hello);
        ClientHello::skip_addendum(codec.revision, rest).unwrap();
        for packet in packets {
            assert_eq!(
                format!("{:?}", ClientPacket::read(rest, codec).and_then(ClientPacket::unpack).unwrap()),
                format!("{packet:?}"),
                "{number}"
            );
        }
        assert!(rest.is_empty(), "{number}");
    }
}

#[test]
fn what_a_server_sends_round_trips() {
    for (number, codec) in codecs() {
        let since = |first: u64, value: u64| if number >= first { value } else { 0 };
        let mut packets = vec![
            ServerPacket::Hello(ServerHello { version: (25, 8, 1), time_zone: "UTC".into(), ..ServerHello::default() }),
            ServerPacket::Exception(Error::new(ErrorCode::UnknownTable, "No such table")),
            ServerPacket::Progress(Progress {
                read_rows: 1,
                read_bytes: 200,
                total_rows: 3,
                written_rows: since(54420, 4),
                written_bytes: since(54420, 5),
                elapsed: Duration::from_nanos(since(54460, 6)),
            }),
            ServerPacket::ProfileInfo(ProfileInfo { rows: 7, blocks: 8, bytes: 9 }),
            ServerPacket::Pong,
            ServerPacket::TablesStatus(pairs(&[("logs", "nginx"), ("logs", "app")])),
            ServerPacket::EndOfStream,
        ];
        let events = [None, Some(Granules { read: 2, total: 900 })].map(ServerPacket::ProfileEvents);
        let mut bytes = Vec::new();
        packets.iter().chain(&events).for_each(|packet| packet.write(codec, &mut bytes));
        if number >= 54451 {
            packets.extend(events);
        }

        let rest = &mut &bytes[..];
        for packet in packets {
            assert_eq!(format!("{:?}", ServerPacket::read(rest, codec).unwrap()), format!("{packet:?}"), "{number}");
        }
        assert!(rest.is_empty(), "{number}");
    }
}

#[test]
fn revisions_meet_at_the_lower() {
    assert_eq!(Revision::agree(54_999), Ok(Revision::LATEST));
    assert!(Revision::agree(54_000).unwrap_err().message.contains("too old"));
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let old = Codec { revision: Revision::agree(54412).unwrap(), compressed: false };
    let mut bytes = Vec::new();
    ClientPacket::Query(Query { settings: pairs(&[("extremes", "1")]), ..Query::default() }).write(old, &mut bytes);
    assert!(ClientPacket::read(&mut &bytes[..], old).unwrap_err().message.contains("`extremes`"));
    assert_eq!(ClientPacket::read(&mut &[77][..], old).unwrap_err().code, ErrorCode::UnknownPacketFromClient);
    assert_eq!(ClientHello::read(&mut &[4][..]).unwrap_err().code, ErrorCode::UnexpectedPacketFromClient);
}
