//! Whole numbers are exact over all of `i64` and `u64`, in every format.

use crate::rig::{Folder, play, verdicts};

const EDGES: [i128; 5] = [i64::MIN as i128, -(1 << 53) - 1, (1 << 53) + 1, i64::MAX as i128, u64::MAX as i128 - 1];
const PROTO: &str = r#"syntax = "proto3"; message M { sint64 low = 1; uint64 high = 2; }"#;

/// The verdict on a request with one id and an answer with another.
fn answers(format: &str, asked: i128, answered: i128) -> String {
    let field = if asked < 0 { "low" } else { "high" };
    let send = |topic, id| format!("{{send: {{topic: t/{topic}, payload: {{{field}: {id}}}}}}}");
    let scenario = format!(
        "mqrig: 1
payloads: {{t/+: {format}}}
acceptance: {{t: [{}, {}]}}
monitors:
  paired: {{when: {{sent: t/q}}, then: {{sent: t/a, if: msg.{field} == trigger.{field}}}, within: 1s}}
  ordered: {{always: {{sent: t/a}}, holds: msg.{field} <= {asked}}}",
        send("q", asked),
        send("a", answered)
    );
    let folder = Folder::new().with("s.yaml", scenario).with("m.proto", PROTO);
    let ran = verdicts(&folder.mqrig(&["run", "s.yaml", "--json", "--trace", "t"]).json()["runs"][0]["monitors"]);
    assert_eq!(verdicts(&folder.mqrig(&["check", "s.yaml", "t", "--json"]).json()["runs"][0]["monitors"]), ran);
    ran
}

#[test]
fn neighbours_are_told_apart_in_every_format() {
    for id in EDGES {
        let packed = if id < 0 { "{packed: {low: i64}}" } else { "{packed: {high: u64}}" };
        for format in ["json", "cbor", "{protobuf: m.proto, message: M}", packed] {
            assert_eq!(
                [answers(format, id, id), answers(format, id, id + 1)],
                ["pass pass", "fail@1 fail@0"],
                "{format} {id}"
            );
        }
    }
}

#[test]
fn arithmetic_keys_and_text_keep_every_digit() {
    let claims = [
        "9223372036854775807 + 1 == 9223372036854775808",
        "18446744073709551615 - 18446744073709551614 == 1",
        "18446744073709551615 % 10 == 5 and 18446744073709551614 / 2 == 9223372036854775807",
        "9007199254740993 != 9007199254740992.0 and 9007199254740992 == 9007199254740992.0",
        "18446744073709551615 < 18446744073709551616.0",
        "text(18446744073709551615) == '18446744073709551615'",
        "number('18446744073709551615') == 18446744073709551615",
        "abs(-9223372036854775808) == 9223372036854775808",
        "round(18446744073709551615) - max(1, 18446744073709551614) == 1",
    ];
    for claim in claims {
        assert_eq!(
            verdicts(&play(&format!("acceptance:\n  t:\n    - expect: \"{claim}\""), &[])["acceptance"]),
            "pass",
            "{claim}"
        );
    }
}
