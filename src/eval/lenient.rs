//! The built-ins without a model that are known to accept ordinary values. Any other may fail on every
//! value, as `int4range(5, 1)` and `to_base(5, 1)` do.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// The constants that a function accepts beside ordinary values. A format, pattern or unit that a query
/// spells is taken to be valid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constants {
    Any,
    /// Of numbers, only the whole ones from 1 to 100.
    Small,
}

const ANY: &str = "
abs add_months adddate addtime age any_value approx_count_distinct arbitrary arg_max arg_min array
array_agg array_append array_cat array_concat array_contains array_dims array_distinct
array_except array_has array_has_all array_has_any array_intersect array_join array_lower
array_max array_min array_ndims array_positions array_prepend array_remove array_replace
array_size array_sort array_to_json array_to_string array_union array_unique array_upper
arrays_overlap ascii asinh atan atan2 avg base64 bin bit_and bit_count bit_length bit_or bit_xor
bool_and bool_or btrim cardinality cbrt ceil ceiling century char_length character_length
clock_timestamp coalesce collect_list collect_set concat concat_ws contains conv convert_tz corr
cos cosh count_if countif covar_pop covar_samp crc32 curdate current_catalog current_database
current_date current_schema current_time current_timestamp current_user curtime database date
date_add date_bin date_diff date_format date_part date_sub date_trunc dateadd datediff datepart
datetime datetrunc day dayname dayofmonth dayofweek dayofyear decade degrees encode ends_with
endswith entropy epoch epoch_ms epoch_us even every exists field filter find_in_set first flatten
floor forall format format_number from_days from_unixtime from_utc_timestamp gcd gen_random_uuid
get_current_timestamp glob greatest group_concat hash hex histogram hour if ifnull iif initcap
instr isfinite isinf isnan isnull isodow isoyear jaro_similarity jaro_winkler_similarity json_agg
json_array json_arrayagg json_build_array json_group_array json_strip_nulls json_typeof json_valid
jsonb_agg jsonb_build_array jsonb_exists jsonb_extract_path jsonb_extract_path_text jsonb_pretty
jsonb_strip_nulls jsonb_typeof julianday justify_days justify_hours justify_interval kurtosis last
last_day lcase lcm least left len length levenshtein list list_concat list_contains list_distinct
list_extract list_filter list_has list_has_all list_has_any list_intersect list_position
list_reverse_sort list_sort list_transform list_unique list_value listagg localtime localtimestamp
locate lower ltrim mad make_interval max max_by md5 mean median mid min min_by minute mode month
monthname months_between nanvl nextval now nullif num_nonnulls num_nulls nvl nvl2 octet_length ord
percentile_cont percentile_disc pg_typeof phraseto_tsquery pi plainto_tsquery point position
positive prefix printf product quarter quote quote_ident quote_literal quote_nullable radians rand
random regexp_extract_all regexp_full_match regexp_like regexp_match regexp_matches
regexp_split_to_array regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx
regr_sxy regr_syy replace reverse right rlike round row row_to_json rtrim sec_to_time second
session_user setweight sha1 sha2 sha256 sha512 sign sin size skewness soundex split starts_with
startswith statement_timestamp std stddev stddev_pop stddev_samp str_split str_to_date strcmp
strftime string_agg string_split string_split_regex string_to_array strip_accents strlen strpos
struct struct_insert struct_pack subdate substring_index subtime suffix sum sysdate tan tanh time
time_bucket time_format time_to_sec timediff timestamp timestampadd timestampdiff timezone
to_base64 to_char to_date to_days to_hex to_hours to_json to_jsonb to_minutes to_months to_seconds
to_timestamp to_tsquery to_tsvector to_utc_timestamp to_weeks to_years today total
transaction_timestamp transform translate trim trunc truncate ts_rank ts_rank_cd typeof ucase
unicode unicode_lower unicode_upper unix_timestamp unixepoch upper user utc_date utc_timestamp
uuid uuidv4 uuidv7 var_pop var_samp variance version websearch_to_tsquery week weekday weekofyear
xor year yearweek";

const SMALL: &str = "
acosh array_position chr cot div exp ln log10 log2 lpad mod overlay pmod pow power regexp_count
regexp_replace repeat rpad space sqrt substr substring";

/// What the built-in with this name accepts, if it is one of them.
pub(super) fn constants(name: &str) -> Option<Constants> {
    static ALL: LazyLock<FxHashMap<&str, Constants>> = LazyLock::new(|| {
        let all = [(ANY, Constants::Any), (SMALL, Constants::Small)].into_iter();
        all.flat_map(|(names, it)| names.split_whitespace().map(move |name| (name, it))).collect()
    });
    ALL.get(&*name.rsplit('.').next()?.to_ascii_lowercase()).copied()
}
