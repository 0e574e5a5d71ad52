//! A value goes to its column if nothing is lost, and otherwise to `<key>_str`.

use crate::memory::{Contents, Stream};

/// Each case is a value as written, and what its column or else its sibling reads.
fn check(ty: &str, fitting: &[(&str, &str)], misfits: &[(&str, &str)]) {
    let send = |written: &str| {
        let mut stream = Stream::to_table(&["ts DateTime", &format!("v Nullable({ty})")]);
        stream.send(format!("t v={written}")).end().tables.remove("t").expect("declared")
    };
    for (written, value) in fitting {
        let table = send(written);
        assert_eq!((table.values("v").concat().as_str(), table.columns.len()), (*value, 2), "{written} to {ty}");
    }
    for (written, text) in misfits {
        let table = send(written);
        assert_eq!(table.values("v"), ["NULL"], "{written} to {ty}");
        assert_eq!(table.values("v_str"), [*text], "{written} to {ty}");
    }
}

#[test]
fn every_integer_type_takes_its_whole_range_and_no_more() {
    for bits in [8, 16, 32, 64] {
        let half = 1i128 << (bits - 1);
        for (ty, min, max) in [(format!("Int{bits}"), -half, half - 1), (format!("UInt{bits}"), 0, 2 * half - 1)] {
            for spell in [|n| format!("{n}i"), |n| format!("{n}u"), |n| format!("{n}"), |n| format!("\"{n}\"")] {
                for (inside, outside) in [(min, min - 1), (max, max + 1)] {
                    check(&ty, &[(&spell(inside), &inside.to_string())], &[(&spell(outside), &outside.to_string())]);
                }
            }
        }
    }
}

#[test]
fn integers_take_whole_decimals_and_plain_digits() {
    let huge = "9".repeat(50);
    check(
        "Int64",
        &[
            ("12.000", "12"),
            ("-1.25e2", "-125"),
            ("300e-2", "3"),
            ("0e100", "0"),
            ("9007199254740993.0", "9007199254740993"),
        ],
        &[
            ("0.5", "0.5"),
            ("1.00000000000000000001", "1.00000000000000000001"),
            ("1e40", "1e40"),
            ("NaN", "NaN"),
            ("\"010\"", "010"),
            ("\"+1\"", "+1"),
            ("\"-0\"", "-0"),
            ("\"\"", ""),
            ("T", "true"),
            ("5n", "5"),
            (&format!("{huge}i"), &huge),
        ],
    );
}

#[test]
fn decimals_take_what_they_have_the_digits_for() {
    for ty in ["Decimal(5, 2)", "Decimal(18, 2)", "Decimal(30, 2)"] {
        let fitting = [("5i", "5"), ("-0.29", "-0.29"), ("\"10.50\"", "10.5"), ("1e2", "100")];
        check(ty, &fitting, &[("0.291", "0.291"), ("1e28", "1e28"), ("\"007\"", "007"), ("NaN", "NaN"), ("t", "true")]);
    }
    let long = "12345678901234567890123.45";
    check("Decimal(30, 2)", &[(long, long)], &[]);
}

#[test]
fn floats_take_what_reads_back_the_same() {
    check(
        "Float64",
        &[("9007199254740992i", "9007199254740992"), ("\"-1.5\"", "-1.5"), ("\"8\"", "8"), ("-inf", "-inf")],
        &[
            ("9007199254740993i", "9007199254740993"),
            ("18446744073709551616u", "18446744073709551616"),
            ("1e999", "1e999"),
            ("\"1.10\"", "1.10"),
            ("\"2e5\"", "2e5"),
            ("f", "false"),
        ],
    );
    check(
        "Float32",
        &[("0.1", "0.1"), ("16777216i", "16777216"), ("\"2.7\"", "2.7"), ("NaN", "nan"), ("inf", "inf")],
        &[("0.123456789012", "0.123456789012"), ("16777217i", "16777217"), ("1e39", "1e39"), ("1e-60", "1e-60")],
    );
}

#[test]
fn booleans_take_no_numbers() {
    check("Bool", &[("F", "false"), ("\"true\"", "true")], &[("1i", "1"), ("0", "0"), ("\"t\"", "t")]);
}

#[test]
fn strings_take_anything_as_written() {
    check("String", &[("+05i", "+05"), ("1.50E3", "1.50E3"), ("True", "true"), ("77t", "77")], &[]);
}

#[test]
fn times_take_only_what_needs_no_cutting() {
    check(
        "DateTime64(3)",
        &[("-1000t", "1969-12-31 23:59:59.999"), ("\"2030-05-06T07:08:09.25+01:00\"", "2030-05-06 06:08:09.250")],
        &[("1500t", "1500"), ("1000i", "1000"), ("\"1900000000\"", "1900000000"), ("\"so-on\"", "so-on")],
    );
    check("DateTime64(9)", &[], &[("9223372036854776t", "9223372036854776")]);
    check(
        "DateTime('Asia/Tokyo')",
        &[("0n", "1970-01-01 09:00:00"), ("\"2030-05-06 07:08:09\"", "2030-05-06 07:08:09")],
        &[("-1000000t", "-1000000"), ("\"2030-05-06 07:08:09.5\"", "2030-05-06 07:08:09.5")],
    );
    check(
        "Date",
        &[("86400000000t", "1970-01-02"), ("\"2030-05-06\"", "2030-05-06")],
        &[("\"2030-05-06 07:00:00\"", "2030-05-06 07:00:00"), ("\"2200-01-01\"", "2200-01-01")],
    );
    check("Date32", &[("-86400000000t", "1969-12-31"), ("\"2200-01-01\"", "2200-01-01")], &[("7i", "7")]);
}

#[test]
fn uuids_take_their_text() {
    let uuid = "01234567-89ab-cdef-0011-223344556677";
    check("UUID", &[(&format!("\"{uuid}\""), uuid)], &[("\"0123\"", "0123"), ("1i", "1")]);
}

#[test]
fn enums_addresses_and_fixed_strings_take_what_fits() {
    check("Enum8('a' = -1, 'b' = 2)", &[("\"a\"", "a"), ("2i", "b")], &[("\"c\"", "c"), ("\"2\"", "2"), ("3i", "3")]);
    check("IPv4", &[("\"10.0.0.1\"", "10.0.0.1")], &[("\"::1\"", "::1"), ("1i", "1")]);
    check("IPv6", &[("\"::1\"", "::1"), ("\"10.0.0.1\"", "::ffff:10.0.0.1")], &[("\"host\"", "host")]);
    check("FixedString(2)", &[("\"a\"", "a\0"), ("12i", "12")], &[("\"abc\"", "abc"), ("true", "true")]);
}

#[test]
fn nested_columns_take_nothing() {
    let memory = Stream::to_table(&["ts DateTime", "v Array(UInt8)"]).send("t v=\"[1]\"").end();
    assert_eq!(memory.tables["t"].values("v"), ["NULL"]);
    assert_eq!(memory.tables["t"].values("v_str"), ["[1]"]);
}
