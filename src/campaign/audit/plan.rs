//! The scenarios of each check, fitted to what the survey saw.

mod reading;

use super::case::Case;
use super::survey::{Habits, Survey};
use super::{Audit, CaseOutcome, Check, PROGRAM};
use crate::campaign::export::spelling::{equality, literal, quoted};
use crate::judge::{ClockKind, Verdict};
use crate::lang::{Duration, Value, counted};

const SECOND: Duration = Duration::from_secs(1);
/// For how long the broker is down when attempts are counted, and how many each client may make.
const DOWN: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: usize = 60;
/// For what a program that is well does at once.
const PROMPTLY: Duration = Duration::from_secs(30);
/// On the wall's clock, a longer keep-alive is not waited for.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(600);

/// Why a check does not apply.
type Planned = Result<Vec<Case>, String>;

struct Planner<'p> {
    check: Check,
    survey: &'p Survey,
    habits: &'p Habits,
    audit: &'p Audit,
    /// When a fault comes: once the program has subscribed to all that it will.
    start: Duration,
}

/// The error is the check's outcome, if no scenario is needed for that.
pub(super) fn cases(check: Check, survey: &Survey, audit: &Audit) -> Result<Vec<Case>, CaseOutcome> {
    let habits = &survey.habits;
    let start = Duration::from_secs(habits.settled_at.elapsed().seconds().ceil() as u64 + 1);
    let planner = Planner { check, survey, habits, audit, start };
    if let (Check::FollowsProtocol, Some(found)) = (check, &survey.never_connected) {
        return Err(found.clone());
    }
    let planned = match check {
        _ if habits.start_up.is_none() => Err("it never got a connection".into()),
        Check::StartsBeforeBroker => planner.starts_before_broker(),
        Check::FollowsProtocol => Ok(planner.follows_protocol()),
        Check::Reconnects => planner.staying().map(|()| planner.reconnects()),
        Check::Resubscribes => planner.staying().and_then(|()| planner.resubscribes()),
        Check::BacksOff => planner.staying().map(|()| planner.backs_off()),
        Check::KeepsAlive => planner.staying().and_then(|()| planner.keeps_alive()),
        Check::NoticesSilence => planner.staying().and_then(|()| planner.notices_silence()),
        Check::Resends => planner.staying().and_then(|()| planner.resends()),
        Check::UndoesWill => planner.staying().and_then(|()| planner.undoes_will()),
        Check::TakesSplitPackets => planner.staying().map(|()| planner.takes_split_packets()),
        Check::SurvivesPayloads => planner.staying().and_then(|()| planner.survives_payloads()),
    };
    planned.map_err(|why| CaseOutcome::plain(Verdict::Inconclusive, why))
}

fn expect(event: &str, within: Duration) -> String {
    format!("{{expect: {{{event}}}, within: {within}}}")
}

fn by_program(kind: &str) -> String {
    format!("{kind}: {PROGRAM}")
}

fn never_disconnected(condition: &str) -> String {
    format!("never: {{{}, if: {condition}}}", by_program("disconnected"))
}

impl Planner<'_> {
    fn case(&self, name: &str, situation: impl Into<String>) -> Case {
        Case::new(self.check, name, situation)
    }

    /// Most checks are for a program that is meant to go on.
    fn staying(&self) -> Result<(), String> {
        match &self.habits.ended {
            // That it cannot outlast a connection which it loses by itself is for the checks to find.
            Some((at, status)) if self.habits.left_at.is_some() || at.elapsed() <= self.start => {
                Err(format!("it ends by itself, at {} ({status})", at.elapsed()))
            }
            _ => Ok(()),
        }
    }

    fn keep_alive(&self) -> Result<Duration, String> {
        let keep_alive = self.habits.keep_alive;
        if self.survey.clock == ClockKind::Wall && keep_alive > LONGEST_KEEP_ALIVE {
            return Err(format!("its keep-alive of {keep_alive} is too long to wait for on the wall's clock"));
        }
        Ok(keep_alive)
    }

    /// The steps that expect an event of this kind for each connection that it keeps.
    fn for_each_connection(&self, kind: &str, within: Duration) -> Vec<String> {
        vec![expect(&by_program(kind), within); self.habits.connections()]
    }

    /// The steps that see it get its connections, from this time on.
    fn returning(&self, at: Duration) -> Vec<String> {
        [vec![format!("wait_until: {at}")], self.for_each_connection("connected", self.audit.patience())].concat()
    }

    /// What it did not do, for a program that has one connection or several.
    fn did_not(&self, what: &str, within: Duration) -> String {
        match self.habits.connections() {
            1 => format!("it did not {what} within {within}"),
            all => format!("not all of its {all} clients managed to {what} within {within}"),
        }
    }

    /// For a case that takes any new connection for a return.
    fn doubting_returns(&self, case: Case) -> Case {
        let doubt = "its short connections cannot be told from a return of the one that it keeps";
        case.doubting(self.habits.has_short_connections.then_some(doubt))
    }

    /// For a check that can be judged only once the program has a new connection.
    fn given_it_comes_back(&self, case: Case, at: Duration) -> Case {
        case.test("it comes back", self.returning(at)).or_is_moot("it did not connect again")
    }

    /// A program may make its topics up when it starts. A device is not started again, so it need not repeat its start.
    fn given_the_same_start(&self, case: Case, steps: impl IntoIterator<Item = String>, complaint: &str) -> Case {
        if self.audit.is_of_a_device() {
            case
        } else {
            case.test("it starts as it did before", steps).or_is_moot(complaint)
        }
    }

    fn starts_before_broker(&self) -> Planned {
        if self.audit.is_of_a_device() {
            return Err("the rig does not start the device".into());
        }
        // On the wall's clock, the time that it takes to start is part of the run.
        let start_up = if self.survey.clock == ClockKind::Wall { self.habits.start_up } else { None };
        let closed = Duration::from_secs(5 + (3.0 * start_up.unwrap_or_default().seconds()).round() as u64);
        let case = self
            .case("", "after it started with the port closed")
            .fault(format!("refuse {PROGRAM} at 0s for {closed}"));
        let patience = self.audit.patience();
        let case = case.test("it connects in the end", self.for_each_connection("connected", closed + patience));
        let case =
            self.doubting_returns(case.or_fails(format!("{} of its opening", self.did_not("connect", patience))));
        Ok(vec![case.saying(format!("it connected once the port had opened, after {closed}"))])
    }

    fn reconnects(&self) -> Vec<Case> {
        let losses = [
            ("closed", "after a closed connection", format!("disconnect {PROGRAM}")),
            ("reset", "after a reset", format!("reset {PROGRAM}")),
            ("rejected", "after a rejection", format!("reject {PROGRAM} first 1")),
        ];
        let case = |(name, situation, fault)| {
            let case = self.case(name, situation).fault(format!("{fault} at {}", self.start));
            let mut steps = self.returning(self.start);
            // A program that sleeps may be rejected long after the fault begins.
            if name == "rejected" {
                steps.insert(1, expect(&by_program("rejected"), self.audit.patience()));
            }
            let complaint = self.did_not("connect again", self.audit.patience());
            self.doubting_returns(case.test("it comes back", steps).or_fails(complaint))
        };
        losses.map(case).into()
    }

    fn resubscribes(&self) -> Planned {
        let filters = &self.habits.subscriptions;
        if filters.is_empty() {
            return Err("it subscribes to nothing".into());
        }
        let subscribing = |within| {
            filters.keys().map(move |filter| {
                let condition = quoted(&equality("msg.filter", &Value::text(filter.as_str())).concat());
                expect(&format!("{}, if: {condition}", by_program("subscribed")), within)
            })
        };
        let case = self.case("", "after the broker forgot it").fault(format!("restart broker at {}", self.start));
        let case = self.given_the_same_start(case, subscribing(self.start), "its subscriptions differ from run to run");
        let case = self.given_it_comes_back(case, self.start);
        let back = self.returning(self.start);
        let as_often = vec![expect(&by_program("subscribed"), PROMPTLY + self.start); filters.len()];
        let case = case.test("it subscribes again", [back.clone(), as_often].concat());
        let case = case.or_fails("it connected again, but did not renew every subscription");
        let case = case.test("it subscribes to the same", back.into_iter().chain(subscribing(PROMPTLY + self.start)));
        let case = case.or_is_moot("it subscribed as often as before, but to other topics");
        Ok(vec![case.saying(format!("it renewed {}", counted(filters.len(), "subscription")))])
    }

    fn backs_off(&self) -> Vec<Case> {
        let mut outages =
            vec![("rejected", "when it was rejected", "reject"), ("closed", "when it was cut off", "disconnect")];
        // Only there can the rig see who tries a closed port.
        if self.survey.clock == ClockKind::Rig {
            outages.insert(0, ("refused", "at a closed port", "refuse"));
        }
        let most = MOST_ATTEMPTS * self.habits.connections();
        let case = |(name, situation, verb)| {
            let case = self.case(name, situation).fault(format!("{verb} {PROGRAM} at {} for {DOWN}", self.start));
            let attempts = format!("{}, if: now >= {}", by_program("connecting"), self.start);
            let case = case.monitor("it does not hammer", format!("count: {{{attempts}}}, at_most: {most}"));
            let case = case.or_fails(format!("it tried to connect more than {most} times in {DOWN}"));
            case.lasting(self.start + DOWN).counting_attempts(most).if_it_ends(Verdict::Inconclusive)
        };
        outages.into_iter().map(case).collect()
    }

    fn keeps_alive(&self) -> Planned {
        let keep_alive = self.keep_alive()?;
        if keep_alive == Duration::ZERO {
            return Err("it turns keep-alive off".into());
        }
        let length = keep_alive.times(3) + SECOND;
        let case = self
            .case("", "")
            .lasting(length)
            .monitor("it pings in time", never_disconnected("msg.reason == keep_alive"));
        let case = case.or_fails(format!("it sent nothing for one and a half times its keep-alive of {keep_alive}"));
        Ok(vec![case.saying(format!("it was never silent for too long in {length}")).if_it_ends(Verdict::Inconclusive)])
    }

    fn notices_silence(&self) -> Planned {
        let allowed = self.keep_alive()?.times(2) + self.audit.patience();
        let complaint = self.did_not("try a new connection", allowed);
        let half_open = self.case("half-open", "after its connection went silent");
        let half_open = half_open.fault(format!("half-open {PROGRAM} at {}", self.start));
        let steps =
            [vec![format!("wait_until: {}", self.start)], self.for_each_connection("connecting", allowed)].concat();
        let unanswered = self.case("no-connack", "after a CONNECT that got no answer");
        let unanswered = unanswered.fault(format!("withhold connack first 1 to {PROGRAM}"));
        let unanswered = unanswered.test("it tries again", self.for_each_connection("connected", allowed));
        let cases = [half_open.test("it gives up", steps), unanswered];
        Ok(cases.map(|case| self.doubting_returns(case.or_fails(&complaint))).into())
    }

    /// Its messages go unacknowledged from the start, and then it loses its connection.
    fn with_unacknowledged(&self, name: &'static str) -> Result<(Case, Duration), String> {
        let Some(first) = self.habits.first_acknowledged_message else {
            return Err(format!("it sent nothing at QoS 1 or 2 in {}", self.survey.length));
        };
        let at = Duration::from_secs(first.elapsed().seconds().ceil() as u64 + 2);
        let mut case = self.case(name, "after it lost its connection with a message unacknowledged");
        case = case.fault(format!("disconnect {PROGRAM} at {at}"));
        for packet in ["puback", "pubrec"] {
            case = case.fault(format!("withhold {packet} to {PROGRAM} for {at}"));
        }
        let case = case.test(
            "it has sent one",
            [expect(&format!("sent: \"#\", by: {PROGRAM}, if: packet.qos > 0 and now < {at}"), at)],
        );
        Ok((self.given_it_comes_back(case.or_is_moot("it turned out to have sent none"), at), at))
    }

    fn resends(&self) -> Planned {
        if !self.habits.keeps_session {
            return Err("it does not ask the broker to keep its session".into());
        }
        let (case, at) = self.with_unacknowledged("")?;
        let steps = self.returning(at).into_iter().chain([expect(&format!("resent: \"#\", by: {PROGRAM}"), PROMPTLY)]);
        let case = case
            .test("it sends it again", steps)
            .or_fails("it connected again, but did not resend that on its session");
        Ok(vec![case.saying("it sent its unacknowledged message again")])
    }

    fn undoes_will(&self) -> Planned {
        let (will, delay) = match &self.habits.will {
            Some((will, delay)) if will.retain => (will, *delay),
            _ => return Err("it has no retained will".into()),
        };
        let status = self.habits.status.as_ref().ok_or("it publishes nothing on its will's topic")?;
        let (away, topic) = (delay + SECOND, literal(&will.topic));
        let case = self
            .case("", "after its will went out")
            .fault(format!("disconnect {PROGRAM} at {} for {away}", self.start));
        let sent = format!("sent: {topic}, by: {PROGRAM}");
        let first = [expect(&sent, self.audit.patience())];
        let case = self.given_the_same_start(case, first, "its will's topic differs from run to run");
        // Only a retained message takes the will's place.
        let mut condition = "packet.retain".to_owned();
        let is_plain = !matches!(will.payload.value(), Value::Record(_) | Value::List(_));
        if is_plain && status.payload.bytes() != will.payload.bytes() {
            condition += &format!(" and not ({})", equality("msg", will.payload.value()).concat());
        }
        let status = expect(&format!("{sent}, if: {}", quoted(&condition)), self.audit.patience());
        let case = self.given_it_comes_back(case, self.start + away);
        let back = self.returning(self.start + away);
        let case = case.test("it puts its status back", back.into_iter().chain([status]));
        let case = case.or_fails(format!("it connected again, but left the will retained on {}", will.topic));
        Ok(vec![case.saying(format!("it published on {} again", will.topic))])
    }
}
