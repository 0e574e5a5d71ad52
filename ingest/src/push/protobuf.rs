//! The outer layers of a protobuf message. Decoded whole, a message of empty records takes 100 times its size.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// The bytes of each string or message that is field `number` of `message`.
pub(super) fn fields(mut message: &[u8], number: u32) -> impl Iterator<Item = Result<&[u8], DecodeError>> {
    let mut next = move || {
        while !message.is_empty() {
            let (found, kind) = decode_key(&mut message)?;
            let mut value = message;
            skip_field(kind, found, &mut message, DecodeContext::default())?;
            if found == number && kind == WireType::LengthDelimited {
                let length = decode_varint(&mut value)?;
                return Ok(Some(&value[..length as usize]));
            }
        }
        Ok(None)
    };
    std::iter::from_fn(move || next().transpose())
}

/// Of a field that should come once, the last counts.
pub(super) fn field(message: &[u8], number: u32) -> Result<&[u8], DecodeError> {
    fields(message, number).try_fold(&[][..], |_, next| next)
}
