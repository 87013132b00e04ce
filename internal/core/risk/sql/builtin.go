package sql

import (
	"strings"

	words "github.com/fermata-gate/fermata/internal/core/risk/word"
)

// builtIn reports whether name, followed by a parenthesis, is syntax or one of
// a server's own functions that change no data. The lists are of whole names,
// since anyone can call a function json_cleanup. Extensions are not built in.
func builtIn(schema, name string) bool {
	if schema != "" && schema != "pg_catalog" && schema != "information_schema" {
		return false
	}
	return keywords.Has(name) || standardFunctions.Has(name) || postgresFunctions.Has(name) || otherFunctions.Has(name) ||
		typeNames.Has(name) || strings.HasPrefix(name, "pg_") && postgresReports.Matches(name)
}

// keywords are the words that a parenthesis can follow without being a call.
const keywords words.List = "in as on and or not from join where select values exists over filter using by any all some when then else case " +
	"with recursive materialized union intersect except distinct having group set sets lateral between symmetric like ilike to is " +
	"escape zone limit offset first next top array row rows rollup cube grouping returning conflict key index partition against " +
	"match explain describe analyze verbose copy program stdout stdin csv quote columns passing bernoulli system repeatable " +
	"ordinality include insert update value div mod xor regexp rlike glob qualify pivot unpivot apply option for leading trailing " +
	"both placing if elsif while return perform loop assert query execute straight_join of"

const typeNames words.List = "numeric decimal dec varchar nvarchar char nchar character varying bpchar text name bit varbit binary varbinary " +
	"timestamp timestamptz time timetz datetime datetime2 interval float float4 float8 double int int2 int4 int8 bool oid regclass " +
	"money inet cidr json jsonb xml point box circle line lseg path polygon second number"

const standardFunctions words.List = "count sum avg min max coalesce nullif greatest least cast extract lower upper length now round date " +
	"abs ceil ceiling floor trunc sign sqrt cbrt exp ln log log2 log10 pow power pi degrees radians sin cos tan cot asin acos atan " +
	"atan2 sinh cosh tanh asinh acosh atanh random width_bucket concat concat_ws substr substring trim ltrim rtrim btrim left right " +
	"lpad rpad replace reverse repeat position overlay translate ascii chr format md5 char_length character_length octet_length " +
	"bit_length normalize convert overlaps version current_date current_time current_timestamp localtime localtimestamp current_user " +
	"session_user row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value every any_value " +
	"stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp percentile_cont percentile_disc mode " +
	"regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy bit_and bit_or bit_xor bit_count " +
	"regexp_count regexp_instr regexp_like regexp_replace regexp_substr json_array json_arrayagg json_object json_objectagg " +
	"json_exists json_query json_value json_table json_scalar json_serialize"

const postgresFunctions words.List = "date_trunc date_part date_bin date_add date_subtract age to_char to_date to_number to_timestamp timezone " +
	"clock_timestamp statement_timestamp transaction_timestamp timeofday isfinite justify_days justify_hours justify_interval " +
	"make_date make_interval make_time make_timestamp make_timestamptz generate_series generate_subscripts unnest string_agg " +
	"bool_and bool_or num_nulls num_nonnulls gen_random_uuid uuidv4 uuidv7 uuid_extract_timestamp random_normal setseed " +
	"split_part starts_with strpos initcap casefold encode decode convert_from convert_to to_ascii to_hex to_bin to_oct unistr " +
	"quote_ident quote_literal quote_nullable parse_ident regexp_match regexp_matches regexp_split_to_array regexp_split_to_table " +
	"string_to_array string_to_table sha224 sha256 sha384 sha512 hashtext hashtextextended get_bit get_byte set_bit set_byte " +
	"gcd lcm factorial scale min_scale trim_scale sind cosd tand cotd asind acosd atand atan2d " +
	"array_agg array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position array_positions " +
	"array_prepend array_remove array_replace array_reverse array_sample array_shuffle array_sort array_to_json array_to_string " +
	"array_to_tsvector array_upper cardinality trim_array to_json to_jsonb row_to_json " +
	"json_agg json_array_elements json_array_elements_text json_array_length json_build_array json_build_object json_each " +
	"json_each_text json_extract_path json_extract_path_text json_object_agg json_object_keys json_populate_record " +
	"json_populate_recordset json_strip_nulls json_to_record json_to_recordset json_to_tsvector json_typeof " +
	"jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each " +
	"jsonb_each_text jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_extract_path jsonb_extract_path_text jsonb_insert " +
	"jsonb_object jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array " +
	"jsonb_path_query_first jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls " +
	"jsonb_to_record jsonb_to_recordset jsonb_to_tsvector jsonb_typeof " +
	"to_tsquery to_tsvector plainto_tsquery phraseto_tsquery websearch_to_tsquery setweight strip numnode querytree ts_debug " +
	"ts_delete ts_filter ts_headline ts_lexize ts_parse ts_rank ts_rank_cd tsvector_to_array " +
	"int4range int8range numrange tsrange tstzrange daterange multirange range_agg range_intersect_agg range_merge isempty " +
	"lower_inc lower_inf upper_inc upper_inf enum_first enum_last enum_range " +
	"abbrev broadcast family host hostmask masklen netmask network set_masklen inet_merge inet_same_family inet_client_addr " +
	"inet_client_port inet_server_addr inet_server_port area center diameter height width radius npoints " +
	"xmlagg xmlattributes xmlcomment xmlconcat xmlelement xmlexists xmlforest xmlparse xmlserialize xmltable xpath xpath_exists " +
	"current_database current_query current_schema current_schemas current_setting set_config currval lastval mxid_age " +
	"col_description obj_description shobj_description format_type oidvectortypes aclexplode acldefault row_security_active " +
	"to_regclass to_regnamespace to_regproc to_regprocedure to_regrole to_regtype txid_current txid_current_snapshot txid_status " +
	"has_any_column_privilege has_column_privilege has_database_privilege has_function_privilege has_language_privilege " +
	"has_schema_privilege has_sequence_privilege has_server_privilege has_table_privilege has_tablespace_privilege " +
	"has_type_privilege _pg_expandarray"

// postgresReports are PostgreSQL's functions that report on the server. They are
// patterns, as that server keeps the prefix pg_ for itself by convention.
const postgresReports words.List = "pg_get_* pg_stat_get_* pg_*_size pg_size_pretty pg_size_bytes pg_*_is_visible pg_is_* pg_current_* " +
	"pg_last_* pg_control_* pg_show_* pg_snapshot_* pg_xact_* pg_partition_* pg_input_* pg_sleep* pg_typeof pg_has_role pg_backend_pid " +
	"pg_blocking_pids pg_postmaster_start_time pg_conf_load_time pg_client_encoding pg_encoding_to_char pg_wal_lsn_diff " +
	"pg_walfile_name pg_relation_file* pg_relation_is_* pg_tablespace_location pg_describe_object pg_identify_object " +
	"pg_options_to_table pg_sequence_last_value pg_my_temp_schema pg_column_compression pg_index*_has_property pg_ls_waldir " +
	"pg_export_snapshot pg_listening_channels pg_lock_status pg_advisory_unlock*"

const otherFunctions words.List = "ifnull if iif instr hex unhex group_concat " +
	// MySQL and MariaDB
	"date_format date_sub datediff timediff timestampadd timestampdiff adddate subdate addtime subtime curdate curtime sysdate " +
	"utc_date utc_time utc_timestamp unix_timestamp from_unixtime str_to_date convert_tz year quarter month week day hour minute " +
	"microsecond dayname dayofmonth dayofweek dayofyear monthname weekday weekofyear yearweek last_day to_days from_days makedate " +
	"maketime sec_to_time time_to_sec time_format lcase ucase locate mid substring_index find_in_set field elt strcmp space " +
	"soundex isnull truncate rand conv bin oct crc32 sha1 sha2 to_base64 from_base64 uuid bin_to_uuid uuid_to_bin inet_aton " +
	"inet_ntoa inet6_aton inet6_ntoa database schema user connection_id found_rows row_count last_insert_id charset collation " +
	"sleep std json_contains json_contains_path json_depth json_extract json_insert json_keys json_length json_merge_patch " +
	"json_overlaps json_pretty json_quote json_remove json_replace json_search json_set json_type json_unquote json_valid " +
	// SQLite
	"strftime julianday unixepoch printf typeof total unicode likely unlikely likelihood changes total_changes last_insert_rowid " +
	"randomblob zeroblob sqlite_version json_group_array json_group_object json_patch json_tree bm25 highlight snippet " +
	"pragma_table_info pragma_table_xinfo pragma_index_list pragma_index_info pragma_foreign_key_list " +
	// SQL Server, Oracle and the warehouses
	"getdate getutcdate sysdatetime dateadd datepart datename eomonth len charindex stuff count_big try_cast try_convert object_id " +
	"object_name db_name schema_name nvl nvl2 add_months listagg median iff safe_cast safe_divide countif count_if date_diff " +
	"timestamp_add timestamp_sub timestamp_diff timestamp_trunc format_date format_timestamp parse_date parse_json regexp_contains " +
	"regexp_extract json_extract_scalar approx_count_distinct approx_quantiles struct split flatten today yesterday todate " +
	"todatetime tostring tostartofday tostartofhour tostartofmonth uniq uniqexact sumif argmax argmin quantile"
