//! What the shop's services say, and how often.

use fastrand::Rng;

use crate::event::{Event, hex_digits};

pub(crate) struct MessageKind {
    /// About how many of a million lines are of this kind.
    pub(crate) weight: u32,
    pub(crate) service: &'static str,
    pub(crate) level: &'static str,
    pub(crate) status: u16,
    pub(crate) typical_ms: u16,
    /// `%` and a letter stand for a value: see [`MessageKind::write_message`].
    template: &'static str,
}

const fn kind(
    weight: u32,
    service: &'static str,
    level: &'static str,
    status: u16,
    typical_ms: u16,
    template: &'static str,
) -> MessageKind {
    MessageKind { weight, service, level, status, typical_ms, template }
}

#[rustfmt::skip]
pub(crate) const KINDS: &[MessageKind] = &[
    kind(150_000, "gateway", "info", 200, 18, "GET /products/%w/%i from %a answered in %m ms"),
    kind(60_000, "gateway", "info", 200, 25, "GET /search?q=%w+%w&page=%n from %a answered in %m ms"),
    kind(40_000, "gateway", "info", 304, 2, "GET /assets/%w.%h.js not modified"),
    kind(25_000, "gateway", "info", 201, 40, "POST /carts/%c/items from %a answered in %m ms"),
    kind(18_000, "gateway", "warn", 404, 3, "no route for GET /%w/%w.php from %a"),
    kind(6_000, "gateway", "warn", 429, 1, "rate limit reached for %a, retry after %n s"),
    kind(1_500, "gateway", "error", 504, 900, "upstream %a:8080 timed out after %m ms while reading headers"),
    kind(400, "gateway", "error", 502, 4, "connection refused by upstream %a:8080, attempt %n"),
    kind(55_000, "auth", "info", 200, 6, "session %h renewed for customer %c"),
    kind(20_000, "auth", "info", 200, 70, "customer %c signed in from %a with a passkey"),
    kind(30_000, "auth", "debug", 200, 1, "signature verified with key %n, scopes: cart orders profile"),
    kind(5_000, "auth", "warn", 401, 60, "wrong password for customer %c from %a, failure %n"),
    kind(60, "auth", "error", 403, 8, "account %c locked after repeated failures from %a"),
    kind(90_000, "catalog", "debug", 200, 1, "cache hit for product:%i, expires in %n s"),
    kind(35_000, "catalog", "info", 200, 14, "cache miss for product:%i, loaded from replica %n in %m ms"),
    kind(15_000, "catalog", "info", 200, 120, "resized images/%w/%h.jpg to %n variants"),
    kind(2_500, "catalog", "warn", 200, 600, "slow query (%m ms): SELECT * FROM products WHERE category = '%w' LIMIT %n"),
    kind(300, "catalog", "error", 500, 30, "cannot decode price of product %i: unexpected character at offset %n"),
    kind(70_000, "search", "info", 200, 30, "query \"%w %w\" matched %n products in %m ms"),
    kind(25_000, "search", "debug", 200, 5, "shard %n scored %i candidates"),
    kind(4_000, "search", "warn", 200, 12, "query \"%w %w %w\" matched nothing, suggesting \"%w\""),
    kind(250, "search", "error", 503, 300, "shard %n is unavailable: Timeout waiting for a leader"),
    kind(50_000, "cart", "info", 200, 9, "added %n of product %i to the cart of customer %c"),
    kind(15_000, "cart", "info", 200, 7, "removed product %i from the cart of customer %c"),
    kind(25_000, "cart", "debug", 200, 2, "{\"op\":\"reprice\",\"cart\":%c,\"items\":%n,\"coupon\":\"%w%n\"}"),
    kind(2_000, "cart", "warn", 409, 11, "cart %c changed during the update, retrying with version %n"),
    kind(30_000, "checkout", "info", 201, 160, "order %i placed by customer %c for %n items"),
    kind(20_000, "checkout", "debug", 200, 15, "tax for order %i computed by rule set %w-%n"),
    kind(1_200, "checkout", "warn", 422, 20, "address of order %i failed validation: unknown postcode"),
    kind(350, "checkout", "error", 500, 45, "IllegalStateException: order %i has no total\n\tat shop.Checkout.confirm(Checkout.java:%n)\n\tat shop.Router.handle(Router.java:88)"),
    kind(15, "checkout", "error", 500, 1000, "deadlock detected between transactions %i and %i, rolled back"),
    kind(28_000, "payments", "info", 200, 320, "charge ch_%h of %n.99 EUR captured for order %i"),
    kind(2_000, "payments", "info", 200, 280, "refund re_%h issued for order %i"),
    kind(2_500, "payments", "warn", 402, 350, "card of customer %c declined: insufficient funds"),
    kind(500, "payments", "error", 504, 2500, "acquirer timeout after %m ms for charge ch_%h"),
    kind(100, "payments", "error", 502, 5, "dial tcp %a:443: connection refused"),
    kind(45_000, "stock", "info", 200, 8, "reserved %n of product %i in warehouse %w"),
    kind(30_000, "stock", "debug", 200, 3, "consumed offset %i of stock-updates partition %n"),
    kind(3_000, "stock", "warn", 200, 6, "only %n of product %i left in warehouse %w"),
    kind(4, "stock", "fatal", 500, 50, "out of memory: heap of %n GiB exhausted, restarting"),
    kind(25_000, "shipping", "info", 200, 210, "label %h printed for order %i, leaving from dock %n"),
    kind(22_000, "shipping", "info", 200, 12, "parcel %h scanned at depot %w"),
    kind(600, "shipping", "error", 502, 800, "carrier rejected parcel %h: TLS handshake timeout"),
    kind(35_000, "mailer", "info", 202, 90, "sent \"Your order %i\" to customer%c@example.com"),
    kind(8_000, "mailer", "info", 202, 85, "sent \"Votre commande %i est expédiée\" to customer%c@example.org"),
    kind(1_700, "mailer", "warn", 400, 130, "mail to customer%c@example.net bounced: mailbox full"),
];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "amber", "basket", "birch", "blanket", "boots", "candle", "canvas", "cedar", "chair", "clock", "copper", "cotton",
    "desk", "garden", "glass", "gloves", "harbour", "jacket", "kettle", "lamp", "leather", "linen", "maple", "meadow",
    "mirror", "notebook", "oak", "pillow", "river", "rug", "scarf", "shelf", "silver", "teapot", "walnut", "wool",
];

impl MessageKind {
    /// Writes the event's message from its other values.
    pub(crate) fn write_message(&self, event: &mut Event, random: &mut Rng) {
        let mut digits = itoa::Buffer::new();
        let message = &mut event.message;
        message.clear();
        let mut pieces = self.template.split('%');
        message.extend(pieces.next());
        for (letter, text) in pieces.map(|piece| piece.split_at(1)) {
            match letter {
                "a" => {
                    message.push_str("10");
                    for limit in [4, 64, 255] {
                        message.push('.');
                        message.push_str(digits.format(random.u8(..limit)));
                    }
                }
                "c" => message.push_str(digits.format(event.customer)),
                "h" => message.extend(hex_digits(random.u64(..), 10).map(char::from)),
                "i" => message.push_str(digits.format(random.u32(1_000_000..1_400_000))),
                "m" => message.push_str(digits.format(event.latency_micros / 1000)),
                "n" => message.push_str(digits.format(random.u8(1..40))),
                "w" => message.push_str(WORDS[random.usize(..WORDS.len())]),
                _ => unreachable!("the templates are constants, and use no other letter"),
            }
            message.push_str(text);
        }
    }
}
