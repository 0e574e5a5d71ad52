//! OTLP's strings that are not UTF-8. Senders pass on whatever bytes a file holds, but protobuf's decoder refuses them.

use prost::encoding::{DecodeContext, WireType, bytes, decode_key, decode_varint, skip_field};

/// How deep `prost` lets messages nest.
const MAX_DEPTH: usize = 100;

/// A message that has strings, in itself or further down.
#[derive(Clone, Copy)]
pub(super) enum Schema {
    Resource,
    Scope,
    LogRecord,
    EntityRef,
    KeyValue,
    KeyValueList,
    AnyValue,
    ArrayValue,
}

enum Content {
    Text,
    Message(Schema),
}

impl Schema {
    /// By the field's number in `logs.proto`, `common.proto` and `resource.proto`.
    fn content(self, number: u32) -> Option<Content> {
        use Schema::*;

        Some(match (self, number) {
            (Scope, 1 | 2) | (LogRecord, 3 | 12) | (EntityRef, 1..=4) | (KeyValue | AnyValue, 1) => Content::Text,
            (Resource | KeyValueList, 1) | (Scope, 3) | (LogRecord, 6) => Content::Message(KeyValue),
            (LogRecord, 5) | (KeyValue, 2) | (ArrayValue, 1) => Content::Message(AnyValue),
            (Resource, 3) => Content::Message(EntityRef),
            (AnyValue, 5) => Content::Message(ArrayValue),
            (AnyValue, 6) => Content::Message(KeyValueList),
            _ => return None,
        })
    }

    /// The message with U+FFFD for such bytes. `None` if it is malformed in another way.
    pub(super) fn repair(self, message: &[u8]) -> Option<Vec<u8>> {
        self.repair_within(message, MAX_DEPTH)
    }

    fn repair_within(self, mut message: &[u8], depth: usize) -> Option<Vec<u8>> {
        let mut repaired = Vec::new();
        while !message.is_empty() {
            let field = message;
            let (number, kind) = decode_key(&mut message).ok()?;
            let mut value = message;
            skip_field(kind, number, &mut message, DecodeContext::default()).ok()?;
            let Some(content) = self.content(number).filter(|_| kind == WireType::LengthDelimited) else {
                repaired.extend_from_slice(&field[..field.len() - message.len()]);
                continue;
            };
            let length = decode_varint(&mut value).ok()? as usize;
            let value = match content {
                Content::Text => String::from_utf8_lossy(&value[..length]).into_owned().into_bytes(),
                Content::Message(schema) => schema.repair_within(&value[..length], depth.checked_sub(1)?)?,
            };
            bytes::encode(number, &value, &mut repaired);
        }
        Some(repaired)
    }
}
