//! Each technique really saves reading, and its switch really turns it off.

use std::sync::Arc;

use grainlog_engine::{Fate, IndexKind, IndexUsed, ReadCounts, ReadProgress, ReadRequest, Share, Verdict};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};

use crate::model::{self, EVERY_ROW, Model, Value, key, request};

/// 200 granules in one part. Ten rows are refusals.
fn logs() -> Model {
    let mut model = Model::new(model::log_schema(50));
    model.insert(model::log_rows(0..10_000));
    model.table.flush().unwrap();
    model
}

fn counts(model: &Model, request: ReadRequest) -> ReadCounts {
    let (rows, counts) = model::read(&model.table, request.clone()).unwrap();
    assert_eq!(rows, model.expected(&request));
    counts
}

fn text(pattern: Result<Pattern, grainlog_index::PatternError>) -> Predicate {
    Predicate::Column(ColumnId(3), ColumnTest::Text(pattern.unwrap()))
}

#[test]
fn text_searches_read_only_granules_that_match() {
    let model = logs();
    for pattern in [
        Pattern::token("refused", false),
        Pattern::token("REFUSED", true),
        Pattern::like("%tion refus%", false),
        Pattern::like("%REFUS%", true),
        Pattern::regex(r"(?i)(refused|denied) by \d+"),
    ] {
        let mut request = request(&[3], text(pattern));
        let with = counts(&model, request.clone());
        assert_eq!((with.granules_disqualified, with.granules_read), (190, 10));
        request.options.use_skip_indexes = false;
        let without = counts(&model, request);
        assert_eq!((without.granules_disqualified, without.granules_read), (0, 200));
    }
}

#[test]
fn constants_are_folded_into_templates_and_are_still_found() {
    let mut model =
        Model::new(model::schema(&[("Int64", &[]), ("Int64", &[]), ("String", &[IndexKind::Automatic])], &[1], 50));
    for rows in [0..2000, 2000..4000] {
        let message = |row: i64| format!("ssh2 {} port {} key 0xfeedface1234", row * 7919, 22 + i64::from(row == 777));
        model.insert(rows.map(|row| vec![Value::Int(row), Value::Int(0), Value::Text(message(row))]).collect());
        model.table.flush().unwrap();
    }
    model.table.optimize().unwrap();
    // Only the first number varies, and it has 25 bits.
    assert!(counts(&model, request(&[3], EVERY_ROW)).read_bytes < 4000 * 4);
    for token in ["ssh2", "ssh3", "22", "23", "0xfeedface1234", "7919"] {
        counts(&model, request(&[3], text(Pattern::token(token, false))));
    }
    for like in ["%port 23 %", "%9 port 22 key 0xfeed%", "ssh_ 15838 %"] {
        counts(&model, request(&[3], text(Pattern::like(like, false))));
    }
}

#[test]
fn an_address_is_found_whichever_of_its_numbers_are_folded() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut model =
        Model::new(model::schema(&[("Int64", &[]), ("Int64", &[]), ("String", &[IndexKind::Automatic])], &[1], 50));
    // Each verb has other numbers that nearly never vary.
    let address = |random: &mut fastrand::Rng, constant: usize| {
        let numbers =
            (0..4).map(|slot| if constant >> slot & 1 == 1 && random.u8(..30) > 0 { 2 } else { random.u8(..4) });
        numbers.map(|number| ["0", "07", "10", "1A2B"][usize::from(number)]).collect::<Vec<_>>().join(".")
    };
    for rows in [0..1500, 1500..3000] {
        let row = |row: i64| {
            let (verb, constant) = [("got", 0), ("put", 0b0011), ("cut", 0b0110)][row as usize / 100 % 3];
            vec![Value::Int(row), Value::Int(0), Value::Text(format!("{verb} {} ok", address(&mut random, constant)))]
        };
        model.insert(rows.map(row).collect());
        model.table.flush().unwrap();
    }
    model.table.optimize().unwrap();
    for constant in (0..16).cycle().take(48) {
        let address = address(&mut random, constant).to_lowercase();
        let regex = address.replace('.', r"\.");
        counts(&model, request(&[1], text(Pattern::like(format!("% {address} %"), random.bool()))));
        counts(&model, request(&[1], text(Pattern::regex(&regex))));
        counts(&model, request(&[1], text(Pattern::regex(format!("(?i)(^|[ .]){regex}($|[ .])")))));
    }
}

#[test]
fn a_start_of_hex_letters_is_found_in_words_and_in_every_kind_of_variable() {
    let mut model =
        Model::new(model::schema(&[("Int64", &[]), ("Int64", &[]), ("String", &[IndexKind::Automatic])], &[1], 4));
    let tokens = [
        "face",
        "FACE12",
        "fac3",
        "fac7x",
        "face1x2",
        "1face",
        "0xface",
        "fa12",
        "12345678-face-0000-4a1b-0123456789ab",
    ];
    // Each in a part of its own, where no other template spells it.
    for (token, row) in tokens.into_iter().zip(0..) {
        model.insert(
            [token, "77ab"]
                .map(|token| vec![Value::Int(row), Value::Int(0), Value::Text(format!("saw {token} 5"))])
                .into(),
        );
        model.table.flush().unwrap();
    }
    for start in ["f", "fa", "fac", "FAC", "face", "face "] {
        for ignore_case in [false, true] {
            counts(&model, request(&[1], text(Pattern::like(format!("% {start}%"), ignore_case))));
        }
        counts(&model, request(&[1], text(Pattern::regex(format!("(?i)(^|[ -]){start}")))));
    }
}

#[test]
fn an_id_or_a_number_is_found_through_a_bloom_filter() {
    let model = logs();
    let hex = format!("{:08x}", 4321u32.wrapping_mul(2_654_435_761));
    let id = text(Pattern::token(&hex, false));
    let bounded = text(Pattern::regex(format!(r"(^|[ =]){hex}($|\s)")));
    for predicate in
        [id, bounded, Predicate::Column(ColumnId(2), ColumnTest::Compare(Comparison::Equal, Literal::Int(7919)))]
    {
        assert!((1..10).contains(&counts(&model, request(&[1], predicate)).granules_read));
    }
}

#[test]
fn a_count_reads_only_what_the_indexes_leave_open() {
    let model = logs();
    let range = counts(
        &model,
        request(&[], Predicate::Column(ColumnId(1), ColumnTest::Compare(Comparison::Less, Literal::Int(5025)))),
    );
    assert_eq!((range.granules_qualified, range.granules_ambivalent, range.granules_read), (100, 1, 1));
    assert_eq!(counts(&model, request(&[], text(Pattern::token("served", false)))).granules_read, 0);
}

#[test]
fn each_top_k_switch_prunes_alone() {
    let model = logs();
    let read = |descending, by_index, dynamic| {
        let mut request = ReadRequest { order: vec![key(1, descending)], limit: Some(70), ..request(&[3], EVERY_ROW) };
        request.options.use_skip_indexes_for_top_k = by_index;
        request.options.use_top_k_dynamic_filtering = dynamic;
        request.options.optimize_read_in_order = false;
        request.options.max_threads = 1;
        let counts = counts(&model, request);
        assert_eq!(counts.granules_read + counts.granules_pruned_by_threshold, 200);
        counts.granules_read
    };
    assert_eq!([read(true, true, true), read(true, true, false), read(false, false, true)], [2, 2, 2]);
    assert_eq!([read(false, false, false), read(true, false, true)], [200, 200]);
}

#[test]
fn tied_granules_are_pruned_by_their_tie_breakers() {
    let mut model = Model::new(model::schema(&[("Int64", &[]), ("String", &[IndexKind::Automatic])], &[1], 10));
    model.insert((0..2000).map(|time| vec![Value::Int(time), Value::Text("the same everywhere".into())]).collect());
    model.table.flush().unwrap();
    let mut request = ReadRequest { order: vec![key(2, true)], limit: Some(5), ..request(&[1], EVERY_ROW) };
    request.options.max_threads = 1;
    assert_eq!(counts(&model, request).granules_read, 1);
}

#[test]
fn rows_in_memory_prune_too() {
    let mut model = Model::new(model::log_schema(50));
    (0..10).for_each(|write| model.insert(model::log_rows(write * 500..write * 500 + 500)));
    let mut request = ReadRequest { order: vec![key(1, true)], limit: Some(10), ..request(&[3], EVERY_ROW) };
    request.options.max_threads = 1;
    let counts = counts(&model, request);
    assert_eq!((counts.granules_total, counts.granules_read), (100, 1));
}

#[test]
fn an_order_that_starts_with_the_key_stops_at_the_limit_with_no_index() {
    let mut model = Model::new(model::schema(&[("Int64", &[]), ("Int64", &[])], &[1], 100));
    model.insert((0..10_000).map(|row| vec![Value::Int(row % 100), Value::Int(row * 7919 % 1009)]).collect());
    model.table.flush().unwrap();
    for (descending, in_order, granules) in [(false, true, 2), (true, true, 2), (true, false, 100)] {
        let order = vec![key(1, descending), key(2, false)];
        let mut request = ReadRequest { order, limit: Some(105), ..request(&[1, 2], EVERY_ROW) };
        let options = &mut request.options;
        (options.use_skip_indexes, options.use_skip_indexes_for_top_k, options.use_top_k_dynamic_filtering) =
            (false, false, false);
        (options.optimize_read_in_order, options.max_threads) = (in_order, 1);
        assert_eq!(counts(&model, request).granules_read, granules);
    }
}

#[test]
fn a_long_sorted_read_gives_rows_before_it_has_read_them_all() {
    let mut model = Model::new(model::schema(&[("Int64", &[])], &[], 1024));
    model.insert((0..400_000).map(|row| vec![Value::Int(row + row * 7919 % 3000)]).collect());
    let sorted =
        ReadRequest { order: vec![key(1, true)], offset: 140_000, limit: Some(200_000), ..request(&[0], EVERY_ROW) };
    assert!(counts(&model, sorted.clone()).read_rows < 360_000);
    let progress = std::sync::Arc::<grainlog_engine::ReadProgress>::default();
    let all = ReadRequest { offset: 0, limit: None, ..sorted };
    model.table.snapshot().read(all, Vec::new(), progress.clone()).unwrap().next().unwrap().unwrap();
    assert!(progress.counts().read_rows < 200_000);
}

#[test]
fn a_long_list_of_ids_prunes_through_the_token_index() {
    let model = logs();
    let ids = model.rows[..100]
        .iter()
        .map(|row| if let Value::Text(text) = &row[3] { Literal::Bytes(text.clone().into()) } else { panic!() });
    let read =
        counts(&model, request(&[1], Predicate::Column(ColumnId(3), ColumnTest::In(ids.collect())))).granules_read;
    assert!((2..150).contains(&read), "{read}");
}

#[test]
fn explain_tells_what_each_index_leaves_and_the_kth_min() {
    let model = logs();
    let recent = Predicate::Column(ColumnId(1), ColumnTest::Compare(Comparison::GreaterOrEqual, Literal::Int(5000)));
    let both = Predicate::And(vec![text(Pattern::token("refused", false)), recent]);
    let newest = ReadRequest { order: vec![key(1, true)], limit: Some(2), ..request(&[3], both) };
    let explanation = model.table.snapshot().explain(newest, Vec::new()).unwrap();
    let steps: Vec<_> = explanation.steps.iter().map(|step| (step.column.0, step.index, step.granules_left)).collect();
    assert_eq!(steps, [(3, IndexUsed::MinMax, 200), (1, IndexUsed::MinMax, 100), (3, IndexUsed::Token, 5)]);
    let (kth_min, granules) = explanation.kth_min.unwrap();
    assert_eq!((model::value(&kth_min.columns[0], 0), granules), (Value::Int(8750), 2));
}

#[test]
fn estimates_are_near_the_truth() {
    let mut model = logs();
    model.insert(model::log_rows(9000..12_000));
    let snapshot = model.table.snapshot();
    assert!(snapshot.estimate_distinct(ColumnId(1)).unwrap().abs_diff(12_000) < 1500);
    let small = Predicate::Column(ColumnId(2), ColumnTest::Compare(Comparison::Less, Literal::Int(2000)));
    for predicate in [EVERY_ROW, small] {
        let request = request(&[], predicate);
        let (truth, estimate) =
            (model.expected(&request).len() as u64, snapshot.estimate_rows(request, Vec::new()).unwrap());
        assert!(estimate.abs_diff(truth) < truth / 4, "{estimate} for {truth}");
    }
}

#[test]
fn the_recorded_fates_agree_with_the_counts() {
    let model = logs();
    let early = Predicate::Column(ColumnId(1), ColumnTest::Compare(Comparison::Less, Literal::Int(5025)));
    let tally = |mut request: ReadRequest| {
        request.options.max_threads = 1;
        let progress = Arc::new(ReadProgress::recording());
        model.table.snapshot().read(request, Vec::new(), progress.clone()).unwrap().for_each(drop);
        let (records, counts) = (progress.granule_records().concat(), progress.counts());
        let with_verdict = |verdict| records.iter().filter(|record| record.verdict == verdict).count() as u64;
        assert_eq!(
            [Verdict::Disqualified, Verdict::Qualified, Verdict::Ambivalent].map(with_verdict),
            [counts.granules_disqualified, counts.granules_qualified, counts.granules_ambivalent]
        );
        let with_fate = |fate| records.iter().filter(|record| record.fate == fate).count() as u64;
        assert_eq!(
            [Fate::PrunedByThreshold, Fate::Read].map(with_fate),
            [counts.granules_pruned_by_threshold, counts.granules_read]
        );
        [Verdict::Qualified, Verdict::Ambivalent]
            .map(|verdict| records.iter().filter(|it| (it.verdict, it.fate) == (verdict, Fate::Read)).count())
    };
    assert_eq!(tally(request(&[], early.clone())), [0, 1]);
    assert_eq!(tally(request(&[3], early.clone())), [100, 1]);
    let newest = |limit| ReadRequest { order: vec![key(1, true)], limit: Some(limit), ..request(&[3], early.clone()) };
    assert_eq!(tally(newest(70)), [1, 1]);
    assert_eq!(tally(newest(0)), [0, 0]);
}

#[test]
fn a_share_records_nothing_of_the_granules_of_another_node() {
    // Parts that are in no store are all the first node's.
    let (model, share) = (logs(), Share { nodes: vec!["first".into(), "second".into()], node: 1 });
    let progress = Arc::new(ReadProgress::recording());
    let reader = model.table.snapshot().share(share).read(
        request(&[1], Predicate::Constant(Some(true))),
        Vec::new(),
        progress.clone(),
    );
    assert_eq!(reader.unwrap().count(), 0);
    let fates: Vec<_> = progress.granule_records().concat().iter().map(|record| record.fate).collect();
    assert_eq!(fates, [Fate::OnAnotherNode; 200]);
}
