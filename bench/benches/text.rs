//! How fast are messages cut into tokens, and tested against each kind of pattern, when no index helps?
//!
//! The messages are the sample shop's: about 55 bytes each.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use grainlog_index::{Pattern, tokens};
use grainlog_sample::Generator;

fn text(criterion: &mut Criterion) {
    let mut generator = Generator::new(20_000, 1, 1_800_000_000);
    let messages: Vec<_> = std::iter::from_fn(|| Some(generator.next_event()?.message.as_bytes().to_vec())).collect();
    let mut group = criterion.benchmark_group("text");
    group.throughput(Throughput::Bytes(messages.iter().map(|message| message.len() as u64).sum()));
    group.bench_function("tokens", |bencher| {
        bencher.iter(|| messages.iter().map(|message| tokens(message).count()).sum::<usize>());
    });
    for (name, pattern) in [
        ("has_token", Pattern::token("refused", false)),
        ("has_token_in_any_case", Pattern::token("timeout", true)),
        ("like", Pattern::like("%order%placed%", false)),
        ("ilike", Pattern::like("%Timed Out%", true)),
        ("match", Pattern::regex(r"ch_[0-9a-f]+ of \d+")),
    ] {
        let pattern = pattern.expect("a valid pattern");
        group.bench_function(name, |bencher| {
            bencher.iter(|| messages.iter().filter(|message| pattern.matches(message)).count());
        });
    }
}

criterion_group!(benches, text);
criterion_main!(benches);
