//! The SETTINGS of a table.

use grainlog_types::{Error, ErrorCode, Result};

use crate::error::{bad_arguments, not_implemented};

pub(super) const GRANULARITY: &str = "index_granularity";
pub(super) const WHOLE_PARTS_ONLY: &str = "ttl_only_drop_parts";

/// Each would change an answer, promise a limit, or put rows elsewhere. Only this value is taken.
const FIXED: &[(&str, &str)] = &[
    ("allow_summing_columns_in_partition_or_order_key", "0"),
    ("allow_tuple_element_aggregation", "0"),
    ("disk", "default"),
    ("materialize_ttl_recalculate_only", "0"),
    ("max_concurrent_queries", "0"),
    ("max_partitions_to_read", "-1"),
    ("max_table_size_bytes_compressed", "0"),
    ("max_table_size_bytes_uncompressed", "0"),
    ("max_table_size_rows", "0"),
    ("non_replicated_deduplication_window", "0"),
    ("replicated_deduplication_window", "0"),
    ("storage_policy", "default"),
    ("table_disk", "0"),
    ("table_readonly", "0"),
];

/// ClickHouse has some hundreds of others, which tune how it lays out, merges and copies its own parts. Their names
/// start in these ways, or end in `_serialization_version`.
const TUNING_PREFIXES: &str = "adaptive_ add_minmax_index_ allow_ alter_column_secondary_ always_ apply_patches_ \
    assign_part_ async_ auto_statistics_ background_ cache_ check_sample_ cleanup_ columns_ compact_parts_ compress_ \
    compute_exact_ concurrent_ deduplicate_merge_ default_compression_ detach_ disable_ distributed_index_ enable_ \
    escape_ exclude_ execute_merges_ finished_mutations_ force_read_ fsync_ inactive_parts_ index_granularity_bytes \
    lightweight_mutation_ load_existing_ lock_acquire_ map_ marks_ materialize_ max_ merge_ min_ mutation_ number_of_ \
    object_ old_parts_ optimize_row_order packed_ part_ parts_to_ patch_parts_ prefer_fetch_ prewarm_ primary_key_ \
    propagate_types_ ratio_of_defaults_ refresh_parts_ remote_fs_ remove_ replace_long_ replicated_ serialization_info_ \
    shared_merge_tree_ simultaneous_ skip_empty_ temporary_directories_ text_index_ use_ vertical_merge_ write_ zero_copy_";

pub(super) fn check_setting(name: &str, value: &str) -> Result<()> {
    let fixed = FIXED.iter().find(|(known, _)| *known == name).map(|(_, only)| *only);
    match (name, fixed) {
        (GRANULARITY, _) => granule_rows(value).map(drop),
        (WHOLE_PARTS_ONLY, _) if ["0", "1", "false", "true"].contains(&value) => Ok(()),
        (WHOLE_PARTS_ONLY, _) => Err(bad_arguments(format!("{name} is 0 or 1, not `{value}`"))),
        (_, Some(only)) if value == only || (only, value) == ("0", "false") => Ok(()),
        (_, Some(only)) => Err(not_implemented(format!("The table setting {name} with any value but {only}"))),
        _ if name.ends_with("_serialization_version") => Ok(()),
        _ if TUNING_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix)) => Ok(()),
        _ => Err(Error::new(ErrorCode::UnknownSetting, format!("Unknown table setting `{name}`"))),
    }
}

pub(super) fn granule_rows(value: &str) -> Result<u32> {
    let wrong = || bad_arguments(format!("{GRANULARITY} is a whole number from 1 up, not `{value}`"));
    let rows: u64 = value.parse().ok().filter(|rows| *rows > 0).ok_or_else(wrong)?;
    Ok(u32::try_from(rows).unwrap_or(u32::MAX))
}
