//! The checks of how a program reads packets, and answers them.

use super::{PROMPTLY, Planned, Planner, SECOND, by_program, expect, never_disconnected};
use crate::campaign::audit::PROGRAM;
use crate::campaign::audit::case::{Case, Cause};
use crate::campaign::export::spelling::literal;
use crate::judge::Verdict;
use crate::lang::Duration;

/// As much as AWS IoT allows.
const LARGE: usize = 128_000;
/// Each with how a scenario spells it.
const PAYLOADS: [(&str, &str, &str); 3] = [
    ("empty", "an empty message", r#""""#),
    ("cut-off", "cut-off JSON", r#"'{"value": '"#),
    ("binary", "bytes that are not UTF-8", r#""${bytes('fffe80')}""#),
];

impl Planner<'_> {
    /// Long enough for the broker to miss a program that has hung.
    fn time_to_miss(&self) -> Duration {
        let keep_alive = self.keep_alive().unwrap_or_default();
        Duration::from_secs((keep_alive.seconds() * 1.5).ceil() as u64 + 2)
    }

    /// A topic for each of its subscriptions, with its QoS.
    fn topics(&self) -> impl Iterator<Item = (String, u8)> {
        let topic = |filter: &str| literal(&filter.replace(['+', '#'], "audit"));
        self.habits.subscriptions.iter().map(move |(filter, qos)| (topic(filter), *qos))
    }

    /// Sends a message on each subscription, and expects it to be acknowledged where its QoS calls for that.
    fn sending(&self, payload: &str, expects_acknowledgement: bool) -> Vec<String> {
        let mut steps = vec![format!("wait_until: {}", self.start)];
        for (topic, qos) in self.topics() {
            steps.push(format!("send: {{topic: {topic}, payload: {payload}, qos: {qos}}}"));
            if expects_acknowledgement && qos > 0 {
                steps.push(expect(&format!("acknowledged: {topic}"), PROMPTLY));
            }
        }
        steps
    }

    pub(super) fn takes_split_packets(&self) -> Vec<Case> {
        let split = |name, situation: &str| {
            let case =
                self.case(name, format!("when {situation} came a byte at a time")).fault(format!("split to {PROGRAM}"));
            let case = case.monitor("it stays connected", never_disconnected("msg.reason != goodbye"));
            case.or_fails("it lost its connection").with_control(Cause::Fault)
        };
        let hang = format!("wait: {}", self.time_to_miss());
        let subscribing =
            self.habits.subscriptions.keys().map(|_| expect(&by_program("subscribed"), PROMPTLY + self.start));
        let connecting = [expect(&by_program("connected"), Duration::ZERO)].into_iter().chain(subscribing);
        let answers = split("answers", "the broker's answers").test("it goes on", connecting.chain([hang.clone()]));
        let mut cases = vec![answers.or_fails("it did not subscribe").saying("the broker's answers")];
        if !self.habits.subscriptions.is_empty() {
            // Its length takes two bytes, which is where readers most often go wrong.
            let payload = format!(r#"'{{"audit": "{}"}}'"#, "x".repeat(130));
            let messages = split("messages", "a message")
                .test("it reads it", self.sending(&payload, true).into_iter().chain([hang]));
            cases.push(messages.or_fails("it did not acknowledge that").saying("its messages"));
        }
        cases
    }

    pub(super) fn survives_payloads(&self) -> Planned {
        if self.habits.subscriptions.is_empty() {
            return Err("it subscribes to nothing".into());
        }
        let mut payloads = Vec::from(PAYLOADS.map(|(name, what, spelt)| (name, what.to_owned(), spelt.to_owned())));
        // A broker sends no packet that is larger than a client says it takes.
        let room = self.habits.largest_packet.map_or(LARGE, |largest| largest.saturating_sub(1000)).min(LARGE);
        if room >= 1000 {
            let list = format!(r#""${{[0 for zero in range({})]}}""#, room / 2);
            payloads.push(("large", format!("{} kB", room / 1000), list));
        }
        let cases = |(name, what, payload): &(&str, String, String)| {
            [self.lives_through(name, what, payload), self.still_listens_after(name, what, payload)]
        };
        Ok(payloads.iter().flat_map(cases).collect())
    }

    fn lives_through(&self, name: &str, what: &str, payload: &str) -> Case {
        let watched = self.time_to_miss().max(Duration::from_secs(5));
        let received = expect(&format!("received: \"#\", by: {PROGRAM}"), PROMPTLY);
        let steps = self.sending(payload, false).into_iter().chain([received, format!("wait: {watched}")]);
        let case = self.case(name, format!("after {what}")).test("it gets the message", steps);
        let case = case.or_is_moot("it turned out not to be subscribed");
        let case = case.monitor("it does not hang", never_disconnected("msg.reason == keep_alive"));
        let case = case.or_fails("it went silent, so its network loop has hung or died");
        let (lost, back) = (by_program("disconnected") + ", if: msg.reason != goodbye", by_program("connected"));
        let case = case.monitor("it comes back", format!("when: {{{lost}}}, then: {{{back}}}, within: {watched}"));
        let case = case.or_fails("it closed its connection, and stayed away");
        let case =
            case.monitor("it settles", format!("count: {{{lost}}}, at_most: {}", self.habits.subscriptions.len()));
        let case = case.or_fails("it closed its connection each time that the message was delivered again");
        case.saying(what).if_it_ends(Verdict::Fail).with_control(Cause::Message)
    }

    /// Another thread may go on publishing when the one that reads has died, and keep-alive does not show that.
    fn still_listens_after(&self, name: &str, what: &str, payload: &str) -> Case {
        let at = self.start + Duration::from_secs(3);
        let case = self.case(&format!("{name}-then-closed"), format!("after {what}"));
        let case = case.fault(format!("disconnect {PROGRAM} at {at}"));
        let case = case.test("it still reconnects", [self.sending(payload, false), self.returning(at)].concat());
        let case = case.or_fails("it no longer noticed a closed connection, so its network loop has hung or died");
        case.saying("").with_control(Cause::Message)
    }

    pub(super) fn follows_protocol(&self) -> Vec<Case> {
        let watched = |case: Case| {
            let case = case.monitor("it breaks no rule", format!("never: {{{}}}", by_program("violation")));
            case.if_it_ends(Verdict::Inconclusive)
        };
        let length = self.survey.length.max(SECOND);
        let mut cases = vec![watched(self.case("", "").lasting(length).saying("by itself"))];
        if self.staying().is_err() {
            return cases;
        }
        if self.topics().any(|(_, qos)| qos > 0) {
            let steps = self.sending("'{}'", true).into_iter().chain([format!("wait: {SECOND}")]);
            let case = self.case("acknowledgements", "");
            // Whether it lives through that message is for another check.
            let case = case.monitor("it stays connected", never_disconnected("msg.reason != goodbye"));
            let case = case.or_is_moot("it lost its connection").test("it acknowledges", steps);
            let case = case
                .or_fails("it did not acknowledge a message at QoS 1 or 2")
                .lasting(self.start + PROMPTLY.max(self.time_to_miss()) + SECOND);
            cases.push(watched(case).saying("in acknowledging"));
        }
        if let Ok((case, at)) = self.with_unacknowledged("resending") {
            let back = self.returning(at);
            let to_resend = if self.habits.keeps_session { PROMPTLY } else { SECOND };
            let case = case.test("it goes on", back.into_iter().chain([format!("wait: {to_resend}")]));
            cases.push(watched(case).saying("in reconnecting"));
        }
        cases
    }
}
