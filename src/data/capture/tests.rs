//! Captures in each form, whole and damaged.

use super::*;

/// The format, a line for each message, and the warnings.
fn read(text: impl Into<Vec<u8>>) -> Result<(&'static str, Vec<String>, String)> {
    let mut reader = CaptureReader::new(crate::data::InputFile::of_bytes("rec", text).into_text()?)?;
    let mut messages = Vec::new();
    while let Some(CapturedMessage { at, body: Publication { topic, payload, qos, retain, .. } }) =
        reader.next_record()?
    {
        let at = at.map_or("-".into(), |at| at.civil().time().to_string());
        messages.push(format!("{at} {qos}{} {topic} <{payload}>", if retain { "r" } else { "" }));
    }
    Ok((reader.format.into(), messages, reader.warnings().iter().map(ToString::to_string).collect()))
}

const TIMED: [(&str, &str); 6] = [
    (
        "mosquitto_json",
        r#"{"tst":"2025-03-01T08:00:00.250000Z+0000","topic":"a/b","qos":1,"retain":1,"payloadlen":8,"payload":"{\"c\": 1}"}
{"tst":1740816002,"topic":"c","qos":0,"retain":false,"payloadlen":0,"payload":null}
"#,
    ),
    (
        "mosquitto_json",
        r#"{"tst":"2025-03-01T09:00:00.250000+0100","topic":"a/b","qos":1,"retain":true,"payloadlen":8,"payload":{"c": 1}}
{"tst":"2025-03-01T09:00:02.000000+0100","topic":"c","qos":0,"retain":0,"payloadlen":0,"payload":null}
"#,
    ),
    ("mosquitto_hex", "1740816000.250000999\t1\t1\ta/b\t7b2263223a20317d\n1740816002.000000000\t0\t0\tc\t\n"),
    ("mqtt_recorder_csv", "a/b,\"{\"\"c\"\": 1}\",1,True,1740816000.25,0.1\r\nc,,0,False,1740816002.0,1.75\r\n"),
    (
        "mqttx_csv",
        "client_id,connection_name,topic,payload,qos,retain,direction,createAt\n\
         x,one,c,,0,false,received,2025-03-01 08:00:02:000\n\
         y,two,a/b,\"{\"\"c\"\": 1}\",1,true,published,2025-03-01 08:00:00:250\n",
    ),
    (
        "mqttx_json",
        r#"[{"password":"hunter2","messages":[{"createAt":"2025-03-01 08:00:02:000","out":false,"payload":"","qos":0,"retain":false,"topic":"c"}]},
{"messages":[{"createAt":"2025-03-01 08:00:00:250","out":true,"payload":"{\"c\": 1}","qos":1,"retain":true,"topic":"a/b"}]}]"#,
    ),
];
const MESSAGES: [&str; 2] = [r#"08:00:00.25 1r a/b <{"c": 1}>"#, "08:00:02 0 c <>"];

#[test]
fn every_timed_form_gives_the_same_messages() {
    for (format, text) in TIMED {
        assert_eq!(read(text).unwrap(), (format, MESSAGES.map(String::from).to_vec(), String::new()));
    }
}

#[test]
fn a_capture_cut_anywhere_gives_only_true_messages_and_no_password() {
    for (_, text) in TIMED {
        for length in 0..text.len() {
            let outcome = read(&text[..length]);
            assert!(!format!("{outcome:?}").contains("hunter"));
            let messages = outcome.map(|(_, messages, _)| messages).unwrap_or_default();
            // A topic and a payload alone are Home Assistant's form.
            let is_true = |message: &String| MESSAGES.contains(&&**message) || message == r#"- 0 a/b <{"c": 1}>"#;
            assert!(messages.iter().all(is_true), "{}: {messages:?}", &text[..length]);
        }
    }
}

#[test]
fn a_cut_last_line_is_left_out_with_a_warning() {
    for text in [
        "a/b 123\na/b 12",
        "1740816000\t0\t0\ta\t313233\n1740816001\t0\t0\ta\t3132",
        "{\"tst\":1740816000,\"topic\":\"a\",\"payload\":123}\n{\"tst\":1740816001,\"topic\":\"a\",\"payload\":12",
        "a,123,0,False,1740816000.5,0\na,123,0,False,17408160",
    ] {
        let (_, messages, warnings) = read(text).unwrap();
        assert!(messages.len() == 1 && warnings.contains("cut off") && warnings.contains("rec:2"), "{text}");
    }
}

#[test]
fn verbose_lines_have_no_time_unless_one_is_put_first() {
    let (format, messages, warnings) =
        read("hub/status up and running\nhub/ping (null)\na/b {\n  \"c\": 1\n}\n").unwrap();
    assert_eq!((format, warnings.as_str()), ("mosquitto_verbose", ""));
    assert_eq!(messages, ["- 0 hub/status <up and running>", "- 0 hub/ping <>", "- 0 a/b <{\n  \"c\": 1\n}>"]);
    assert_eq!(read("2025-03-01T08:00:00+0000 a/b ON\n").unwrap().1, ["08:00:00 0 a/b <ON>"]);
}

#[test]
fn the_length_tells_a_json_string_from_text_and_null_from_nothing() {
    let payload = |rest: &str| read(format!("{{\"tst\":1740816000,\"topic\":\"a\",{rest}}}\n")).unwrap().1.remove(0);
    assert_eq!(payload(r#""payloadlen":2,"payload":"42""#), "08:00:00 0 a <42>");
    assert_eq!(payload(r#""payloadlen":4,"payload":"42""#), "08:00:00 0 a <\"42\">");
    assert_eq!(payload(r#""payloadlen":4,"payload":null"#), "08:00:00 0 a <null>");
}

#[test]
fn a_payload_keeps_its_own_spaces_but_not_the_tables() {
    assert_eq!(read("a, ON,0,False,1740816000,0\n").unwrap().1, ["08:00:00 0 a < ON>"]);
    assert_eq!(read("a, ON, 0, False, 1740816000, 0\n").unwrap().1, ["08:00:00 0 a <ON>"]);
}

#[test]
fn hex_keeps_a_binary_payload() {
    assert_eq!(read("1740816000\t0\t0\ta\t00ff\n").unwrap().1, ["08:00:00 0 a <0x00ff>"]);
}

#[test]
fn blank_lines_are_counted_as_lost_messages() {
    let (_, messages, warnings) = read(format!("\n{}\n", TIMED[1].1)).unwrap();
    assert!(messages == MESSAGES && warnings.contains("2 blank lines"), "{warnings}");
}

#[test]
fn a_clock_set_back_keeps_the_time_between_later_messages() {
    let (_, messages, warnings) =
        read("1740816000 a/b 1\n1740812400 a/b 2\n1740812403 a/b 3\n1740812402.9 a/b 4\n").unwrap();
    let times: Vec<_> = messages.iter().map(|message| &message[..9]).collect();
    assert_eq!(times, ["08:00:00 ", "08:00:00 ", "08:00:03 ", "08:00:03 "]);
    assert!(warnings.contains("backwards 2 times"), "{warnings}");
}

#[test]
fn a_broken_message_before_the_end_is_an_error() {
    let refusal = read(format!("{0}{{\"tst\":17\n{0}", TIMED[0].1)).unwrap_err();
    assert_eq!(refusal.location(), Some("rec:3"));
}

#[test]
fn what_is_not_a_capture_is_refused() {
    for (text, reason) in [
        ("time,mgdl\n2025-03-01 08:00,100\n", "not a recording"),
        ("Dear reader, this is a letter.\nIt has two lines.\n", "not a recording"),
        ("name: fans\nmonitors: []\n", "not a recording"),
        ("client_id,connection_name,topic,payload,qos,retain,direction,createAt\n", "only a header"),
        (r#"{"password":"hunter2","messages":"hunter2"}"#, "not a whole JSON object"),
    ] {
        let refusal = read(text).unwrap_err().to_string();
        assert!(refusal.contains(reason) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn the_quick_reading_of_a_unix_time_agrees_with_the_general_one() {
    for text in ["1700000000.0", "1700000000.123456789", "9999999999.25"] {
        assert!(
            super::unix_time(text).is_some() && super::unix_time(text) == crate::lang::stamp::epoch(text),
            "{text}"
        );
    }
    for text in ["1700000000", "1700000000.5e1", "17000000000.5", "2025-01-01.5", "0700000000.5"] {
        assert_eq!(super::unix_time(text), None, "{text}");
    }
}
