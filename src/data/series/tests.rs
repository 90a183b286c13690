//! Sensor logs as people save them.

use super::*;

fn read_with(text: &'static str, options: SeriesOptions) -> Result<SensorLog> {
    read(InputFile::of_bytes("log", text), &options)
}

/// Each row's time and one of its fields, as JSON.
#[track_caller]
fn column(series: &SensorLog, name: &str) -> Vec<String> {
    let shown = |row: &SensorRow| format!("{} {}", row.at, serde_json::to_string(&row.fields.field(name)).unwrap());
    series.rows.iter().map(shown).collect()
}

#[track_caller]
fn series(text: &'static str) -> SensorLog {
    read_with(text, SeriesOptions::default()).unwrap()
}

#[test]
fn cells_get_their_types_and_empty_ones_are_left_out() {
    let series = series("time,n,x,on,id,note,n\n2025-03-01 08:00,3,-1.5,TRUE,007,,4\n");
    assert_eq!(series.columns, ["time", "n", "x", "on", "id", "note", "n_7"]);
    let fields = r#"{"time":"2025-03-01 08:00","n":3,"x":-1.5,"on":true,"id":"007","n_7":4}"#;
    assert_eq!(series.rows[0].fields.to_string(), fields);
    assert!(series.calendar && series.warnings.is_empty());
}

#[test]
fn json_keeps_its_own_types_and_null_is_an_empty_cell() {
    let series = series(r#"{"t":0,"a":"7","b":null,"c":{"d":[1]}}"#);
    assert_eq!(series.rows[0].fields.to_string(), r#"{"t":0,"a":"7","c":{"d":[1]}}"#);
}

#[test]
fn the_same_log_saved_many_ways_gives_the_same_rows() {
    for text in [
        "time,c\n2025-03-13T08:00:00,1021.5\n2025-03-13T08:01:00,-2\n",
        "Boiler, cellar\nExported;2025-04-01\n\nDatum;Zeit;c\n13.03.2025;08:01;-2\n13.03.2025;08:00;1.021,5\n;;\n",
        "# by logger 2\nc\twhen\n\"1,021.5\"\t3/13/2025 8:00 AM\n-2\t3/13/2025 8:01 AM\n",
        "ts,c\n1741852800000,1021.5\nts,c\n1741852860000,-2\n",
        "{\"c\":1021.5,\"at\":\"2025-03-13T09:00:00+01:00\"}\n\n{\"at\":\"2025-03-13T08:01:00Z\",\"c\":-2}",
        r#"[{"timestamp":1741852860,"c":-2},{"timestamp":1741852800,"c":1021.5}]"#,
        r#"{"count":2,"data":[{"timestamp":1741852860,"c":-2},{"timestamp":1741852800,"c":1021.5}]}"#,
    ] {
        let series = series(text);
        assert_eq!(column(&series, "c"), ["2025-03-13T08:00:00 1021.5", "2025-03-13T08:01:00 -2"], "{text}");
        assert!(series.warnings.is_empty(), "{text}");
    }
}

#[test]
fn rows_of_one_time_keep_the_order_of_the_file() {
    let series = series("t,v\n2,1\n0.5,2\n2,3\n");
    assert_eq!(column(&series, "v"), ["2025-01-01T00:00:00.5 2", "2025-01-01T00:00:02 1", "2025-01-01T00:00:02 3"]);
    assert!(!series.calendar);
}

#[test]
fn a_table_with_no_header_has_numbered_columns() {
    assert_eq!(
        column(&series("2025-03-01 08:00;1,5\n2025-03-01 08:01;2,5\n"), "column_2")[0],
        "2025-03-01T08:00:00 1.5"
    );
}

#[test]
fn a_log_with_no_times_needs_a_fixed_period() {
    let refusal = read_with("min,response time\n1,2\n", SeriesOptions::default()).unwrap_err();
    assert_eq!(refusal.message(), "no column of this log holds times");
    let series =
        read_with("celsius\n21,5\n20,5\n", SeriesOptions { untimed: true, ..SeriesOptions::default() }).unwrap();
    assert_eq!(column(&series, "celsius"), ["2025-01-01T00:00:00 21.5", "2025-01-01T00:00:00 20.5"]);
}

#[test]
fn the_time_column_can_be_named() {
    let named = |time: &str| {
        read_with(
            "sent,seen\n2025-03-01,2025-03-02\n",
            SeriesOptions { time: Some(time.into()), ..SeriesOptions::default() },
        )
    };
    assert_eq!(named("Seen").unwrap().rows[0].at.to_string(), "2025-03-02T00:00:00");
    assert!(named("seem").unwrap_err().to_string().contains("did you mean `seen`?"));
}

#[test]
fn a_mark_that_could_set_thousands_apart_needs_the_option() {
    const LOG: &str = "t;rpm\n0;980\n1;1.020\n";
    let refusal = read_with(LOG, SeriesOptions::default()).unwrap_err().to_string();
    assert!(["`1.020`", "log:3", "decimal: comma"].iter().all(|part| refusal.contains(part)), "{refusal}");
    let series = read_with(LOG, SeriesOptions { decimal: Some(Decimal::Comma), ..SeriesOptions::default() }).unwrap();
    assert_eq!(series.rows[1].fields.field("rpm"), Some(&Value::Int(1020)));
}

#[test]
fn damage_is_reported_with_its_line() {
    for (text, rows, warning, place) in [
        ("t,c\ns,°C\n0,1\n1,2\n", 2, "time cannot be read", "log:2"),
        ("t,c\n0,1\n1,2,5\n2,3\n", 2, "more cells", "log:3"),
        ("t,c\n0,1\n1,#REF!\n", 2, "kept as text", "log:3"),
        ("t,c,d\n0,123,1\n1,12", 1, "is cut off", "log:3"),
        ("t,c\n0,123\n1,12", 2, "may be cut off", "log:3"),
        ("c,time\n1,2025-03-01 08:00\n2,2025-03-01", 1, "is cut off", "log:3"),
        ("{\"t\":0,\"c\":123}\n{\"t\":1,\"c\":12", 1, "is cut off", "log:2"),
    ] {
        let series = series(text);
        assert_eq!(series.rows.len(), rows, "{text}");
        let found = |said: &Diagnostic| said.message().contains(warning) && said.location() == Some(place);
        assert!(series.warnings.iter().any(found), "{text}: {:?}", series.warnings);
    }
}

#[test]
fn a_log_with_nothing_to_replay_is_refused() {
    for (text, reason) in [("time,c\n", "only a header"), ("[]", "no objects"), ("[{\"t\":0},", "truncated")] {
        assert!(read_with(text, SeriesOptions::default()).unwrap_err().message().contains(reason), "{text}");
    }
}
