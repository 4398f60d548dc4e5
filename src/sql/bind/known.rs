//! The engines' built-in functions that pass through by name. Knowing one tells that it is
//! deterministic, and above all whether it is an aggregate or gives rows, which its syntax does not.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    /// Deterministic, with a string result.
    Text,
    /// Deterministic, with a truth value as its result.
    Truth,
    /// Deterministic, with a result whose type depends on the engine or on the operands.
    Value,
    /// The same throughout one statement.
    Stable,
    Volatile,
    /// An aggregate whose result does not depend on the order of the rows.
    Aggregate,
    /// An aggregate whose result does, or is approximate.
    OrderedAggregate,
    /// It exists only with OVER.
    Window,
    /// It gives several rows.
    Rows,
}

const FUNCTIONS: &[(Known, &str)] = &[
    (
        Known::Text,
        "base64 chr concat_ws date_format dayname format format_number format_string \
         initcap left lpad md5 monthname printf quote_ident quote_literal regexp_replace right rpad \
         soundex split_part strftime substring_index to_char to_hex translate",
    ),
    (
        Known::Truth,
        "array_contains arrays_overlap contains ends_with endswith isfinite isinf isnan \
         list_contains list_has map_contains_key prefix regexp_full_match regexp_like starts_with \
         startswith suffix",
    ),
    (
        Known::Value,
        "acos add_months array array_append array_cat array_distinct array_join array_length \
         array_lower array_max array_min array_position array_remove array_to_string array_upper \
         ascii asin atan atan2 bit_length bround cardinality cbrt ceil ceiling concat cos cosh cot \
         crc32 date_add date_bin date_diff date_sub dateadd datediff dayofweek decode degrees div \
         element_at encode epoch epoch_ms factorial floor from_json from_unixtime \
         from_utc_timestamp gcd get_json_object hash hex isodow json_array_length json_build_array \
         json_build_object json_extract json_extract_path json_extract_path_text \
         json_extract_string json_typeof jsonb_array_length jsonb_build_array jsonb_build_object \
         jsonb_extract_path jsonb_extract_path_text jsonb_set jsonb_typeof last_day lcm length \
         levenshtein list_extract list_value locate log log10 log1p log2 make_date make_interval \
         make_time make_timestamp map map_keys map_values months_between named_struct nanvl \
         next_day octet_length pi pmod position radians regexp_count regexp_extract \
         regexp_extract_all regexp_match regexp_split_to_array regexp_substr reverse second sha1 \
         sha2 sha256 sin sinh size sort_array split str_split string_split string_to_array strlen \
         strptime struct_pack tan tanh time_bucket timezone to_date to_days to_hours to_json to_jsonb \
         to_minutes to_months to_number to_seconds to_timestamp to_tsquery to_tsvector \
         to_utc_timestamp to_weeks to_years trunc try_add try_divide try_multiply try_subtract \
         try_to_timestamp unbase64 unhex week weekday width_bucket xxhash64",
    ),
    (
        Known::Stable,
        "age current_database current_schema current_setting current_time current_timestamp \
         current_user localtime localtimestamp statement_timestamp transaction_timestamp \
         unix_timestamp version",
    ),
    (
        Known::Volatile,
        "clock_timestamp currval error gen_random_uuid input_file_name lastval \
         monotonically_increasing_id nextval pg_sleep raise_error rand randn random random_normal \
         setseed setval shuffle spark_partition_id timeofday uniform uuid uuid_generate_v4 uuidv4 \
         uuidv7",
    ),
    (
        Known::Aggregate,
        "bit_and bit_or bit_xor bitstring_agg corr count_if countif covar_pop covar_samp entropy favg fsum geomean \
         geometric_mean histogram kahan_sum kurtosis kurtosis_pop mad max median min percentile \
         percentile_cont percentile_disc product quantile quantile_cont quantile_disc range_agg \
         range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope \
         regr_sxx regr_sxy regr_syy sem skewness sumkahan try_avg try_sum wavg weighted_avg",
    ),
    (
        Known::OrderedAggregate,
        "any_value approx_count_distinct approx_distinct approx_percentile approx_quantile \
         approx_top_k arbitrary arg_max arg_max_null arg_min arg_min_null argmax argmin array_agg \
         collect collect_list collect_set count_min_sketch first first_value group_concat \
         histogram_numeric hll_sketch_agg hll_union_agg json_agg json_arrayagg json_group_array \
         json_group_object json_object_agg json_objectagg jsonb_agg jsonb_object_agg last \
         last_value list listagg max_by min_by mode percentile_approx reservoir_quantile string_agg \
         xmlagg",
    ),
    (Known::Window, "cume_dist dense_rank lag lead nth_value ntile percent_rank rank row_number"),
    (
        Known::Rows,
        "columns explode explode_outer generate_series generate_subscripts inline inline_outer \
         json_array_elements json_array_elements_text json_each json_each_text json_object_keys \
         json_populate_recordset json_tuple jsonb_array_elements jsonb_array_elements_text \
         jsonb_each jsonb_each_text jsonb_object_keys jsonb_path_query jsonb_populate_recordset \
         posexplode posexplode_outer regexp_matches regexp_split_to_table session_window stack \
         string_to_table unlist unnest window",
    ),
];

pub(super) fn function(name: &str) -> Option<Known> {
    static BY_NAME: LazyLock<FxHashMap<&str, Known>> = LazyLock::new(|| {
        let entries =
            FUNCTIONS.iter().flat_map(|(kind, names)| names.split(' ').map(|name| (name, *kind)));
        entries.collect()
    });
    BY_NAME.get(name).copied()
}
