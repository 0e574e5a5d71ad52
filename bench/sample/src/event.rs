//! One log record, and its form in line protocol.

#[derive(Clone, Debug, Default)]
pub struct Event {
    /// Nanoseconds since 1970.
    pub time: i64,
    pub service: &'static str,
    /// The host's name is `<service>-<host>`.
    pub host: u64,
    pub level: &'static str,
    pub status: u16,
    pub latency_micros: u64,
    pub bytes: u64,
    pub customer: u64,
    /// Written as 16 hexadecimal digits.
    pub request_id: u64,
    pub message: String,
}

impl Event {
    /// It avoids `write!`, with which the demo would take longer to make its lines than the server takes to parse them.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        let mut put = |label: &str, value: &str| {
            out.extend_from_slice(label.as_bytes());
            out.extend_from_slice(value.as_bytes());
        };
        put("logs,service=", self.service);
        put(",host=", self.service);
        put("-", digits.format(self.host));
        put(",level=", self.level);
        put(" status=", digits.format(self.status));
        put("i,latency_ms=", digits.format(self.latency_micros / 1000));
        put(".", &digits.format(1000 + self.latency_micros % 1000)[1..]);
        put(",bytes=", digits.format(self.bytes));
        put("i,customer=", digits.format(self.customer));
        out.extend_from_slice(b"i,request_id=\"");
        out.extend(hex_digits(self.request_id, 16));
        out.extend_from_slice(b"\",message=\"");
        let mut copied = 0;
        for (at, _) in self.message.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'"' | b'\\')) {
            out.extend_from_slice(&self.message.as_bytes()[copied..at]);
            out.push(b'\\');
            copied = at;
        }
        out.extend_from_slice(&self.message.as_bytes()[copied..]);
        out.extend_from_slice(b"\" ");
        out.extend_from_slice(digits.format(self.time).as_bytes());
        out.push(b'\n');
    }
}

/// The number's lowest `count` digits.
pub(crate) fn hex_digits(number: u64, count: u32) -> impl Iterator<Item = u8> {
    (0..count).rev().map(move |place| b"0123456789abcdef"[(number >> (4 * place)) as usize % 16])
}
