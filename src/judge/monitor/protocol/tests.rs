//! The derivatives against a definition that tries every way to split a trace.

use proptest::prelude::*;

use super::Protocol;
use super::nullable::Nullability;
use super::term::TraceTerm;
use crate::data::Files;
use crate::device::LoadContext;
use crate::lang::{Node, Time, Value, property_tests};

/// Its type (`a` or `b`), its value, and its time in seconds.
type TimedTrace = (usize, i64, u64);

#[derive(Clone, Debug)]
enum Arg {
    Anything,
    Value(i64),
    /// Counted from the innermost, and round again. With none in scope, it is 0.
    Variable(usize),
}

#[derive(Clone, Debug)]
enum Oracle {
    Empty,
    All,
    Event(usize, Arg),
    Not(usize, i64),
    Then(Box<[Oracle; 2]>),
    Either(Box<[Oracle; 2]>),
    Both(Box<[Oracle; 2]>),
    Shuffle(Box<[Oracle; 2]>),
    Filter(usize, Box<[Oracle; 2]>),
    Let(Box<Oracle>),
    Repeat(Box<Oracle>, usize, Option<usize>),
    Within(Box<Oracle>, u64),
    NotBefore(Box<Oracle>, u64),
    /// `Again(v)`, the one definition. It takes an event of that type before its body.
    Again(Arg),
    /// `{let v; a(v) if (v == 1) ... else ...}`
    If(Box<[Oracle; 2]>),
}

const TYPES: [&str; 2] = ["a", "b"];
const VALUES: [i64; 2] = [0, 1];

fn trees() -> impl Strategy<Value = Oracle> {
    let arg = || {
        prop_oneof![
            Just(Arg::Anything),
            (0..2_i64).prop_map(Arg::Value),
            (0..2_usize).prop_map(Arg::Variable),
            Just(Arg::Variable(0))
        ]
    };
    let leaf = prop_oneof![
        1 => Just(Oracle::Empty),
        1 => Just(Oracle::All),
        1 => (0..2_usize, 0..2_i64).prop_map(|(ty, value)| Oracle::Not(ty, value)),
        2 => arg().prop_map(Oracle::Again),
        8 => (0..2_usize, arg()).prop_map(|(ty, arg)| Oracle::Event(ty, arg)),
    ];
    leaf.prop_recursive(4, 16, 2, |inner| {
        let (one, two) = (inner.clone().prop_map(Box::new), [inner.clone(), inner].prop_map(Box::new));
        prop_oneof![
            4 => two.clone().prop_map(Oracle::Then),
            3 => two.clone().prop_map(Oracle::Either),
            1 => two.clone().prop_map(Oracle::Both),
            3 => two.clone().prop_map(Oracle::Shuffle),
            1 => two.clone().prop_map(Oracle::If),
            1 => (0..2_usize, two).prop_map(|(ty, two)| Oracle::Filter(ty, two)),
            3 => one.clone().prop_map(Oracle::Let),
            3 => (one.clone(), 0..3_usize, prop::option::of(0..2_usize))
                .prop_map(|(body, least, more)| Oracle::Repeat(body, least / 2, more.map(|more| least + more))),
            2 => (one.clone(), 0..3_u64).prop_map(|(body, seconds)| Oracle::Within(body, seconds)),
            1 => (one, 1..3_u64).prop_map(|(body, seconds)| Oracle::NotBefore(body, seconds)),
        ]
    })
}

impl Oracle {
    fn text(&self, variables: usize) -> String {
        let arg = |arg: &Arg, anything: &str| match arg {
            Arg::Anything => anything.into(),
            Arg::Value(value) => value.to_string(),
            Arg::Variable(_) if variables == 0 => "0".into(),
            Arg::Variable(back) => format!("v{}", variables - 1 - back % variables),
        };
        let pair = |[left, right]: &[Oracle; 2], between: &str| {
            format!("({} {between} {})", left.text(variables), right.text(variables))
        };
        match self {
            Self::Empty => "empty".into(),
            Self::All => "all".into(),
            Self::Event(ty, value) => format!("{}({})", TYPES[*ty], arg(value, "_")),
            Self::Not(ty, value) => format!("not {}({value})", TYPES[*ty]),
            Self::Then(two) => pair(two, ""),
            Self::Either(two) => pair(two, r"\/"),
            Self::Both(two) => pair(two, r"/\"),
            Self::Shuffle(two) => pair(two, "|"),
            Self::Filter(ty, two) => {
                format!("({} >> {} : {})", TYPES[*ty], two[0].text(variables), two[1].text(variables))
            }
            Self::Let(body) => format!("{{let v{variables}; {}}}", body.text(variables + 1)),
            Self::Repeat(body, least, most) => {
                format!("{}{{{least},{}}}", body.text(variables), most.map(|most| most.to_string()).unwrap_or_default())
            }
            Self::Within(body, seconds) => format!("({} within {seconds}s)", body.text(variables)),
            Self::NotBefore(body, seconds) => format!("({} not_before {seconds}s)", body.text(variables)),
            Self::Again(value) => format!("Again({})", arg(value, "1")),
            Self::If(two) => {
                let [then, otherwise] = two.each_ref().map(|branch| branch.text(variables + 1));
                format!("{{let v{variables}; a(v{variables}) if (v{variables} == 1) {then} else {otherwise}}}")
            }
        }
    }

    /// Whether the whole of `trace` is one of this tree's. `again` is the body of the definition.
    fn accepts(&self, trace: &[TimedTrace], due: u64, values: &[i64], again: &Oracle) -> bool {
        let value = |arg: &Arg| match arg {
            Arg::Anything => None,
            Arg::Value(value) => Some(*value),
            Arg::Variable(_) if values.is_empty() => Some(0),
            Arg::Variable(back) => Some(values[values.len() - 1 - back % values.len()]),
        };
        let accepts = |tree: &Oracle, trace: &[TimedTrace]| tree.accepts(trace, due, values, again);
        let split = |first: &Oracle, rest: &Oracle, at: usize| {
            let due = trace[..at].last().map_or(due, |event| event.2);
            accepts(first, &trace[..at]) && rest.accepts(&trace[at..], due, values, again)
        };
        let share = |two: &[Oracle; 2], goes_left: &dyn Fn(usize) -> bool| {
            let side = |is_left| {
                (0..trace.len()).filter(|at| goes_left(*at) == is_left).map(|at| trace[at]).collect::<Vec<_>>()
            };
            accepts(&two[0], &side(true)) && accepts(&two[1], &side(false))
        };
        match (self, trace) {
            (Self::Empty, _) => trace.is_empty(),
            (Self::All, _) => true,
            (Self::Event(ty, arg), [only]) => only.0 == *ty && value(arg).is_none_or(|value| value == only.1),
            (Self::Not(ty, value), [only]) => (only.0, only.1) != (*ty, *value),
            (Self::Then(two), _) => (0..=trace.len()).any(|at| split(&two[0], &two[1], at)),
            (Self::Either(two), _) => two.iter().any(|tree| accepts(tree, trace)),
            (Self::Both(two), _) => two.iter().all(|tree| accepts(tree, trace)),
            (Self::Shuffle(two), _) => (0..1 << trace.len()).any(|mask| share(two, &|at| mask >> at & 1 == 1)),
            (Self::Filter(ty, two), _) => share(two, &|at| trace[at].0 == *ty),
            (Self::Let(body), _) => {
                VALUES.iter().any(|new| body.accepts(trace, due, &[values, &[*new]].concat(), again))
            }
            (Self::Repeat(_, 0, _), []) => true,
            (Self::Repeat(body, least, most), _) if *most != Some(0) => {
                let rest = Self::Repeat(body.clone(), least.saturating_sub(1), most.map(|most| most - 1));
                (usize::from(*least == 0)..=trace.len()).any(|at| split(body, &rest, at))
            }
            (Self::Within(body, seconds), _) => {
                trace.iter().all(|event| event.2 <= due + seconds) && accepts(body, trace)
            }
            (Self::NotBefore(body, seconds), _) => {
                trace.iter().all(|event| event.2 >= due + seconds) && accepts(body, trace)
            }
            (Self::Again(_), []) => true,
            (Self::Again(arg), [(1, _, at), rest @ ..]) => again.accepts(rest, *at, &[value(arg).unwrap_or(1)], again),
            (Self::If(two), [(0, new, at), rest @ ..]) => {
                two[usize::from(*new != 1)].accepts(rest, *at, &[values, &[*new]].concat(), again)
            }
            _ => false,
        }
    }
}

fn protocol(trace: &str, definitions: &str) -> Protocol {
    let events = "{a(v): {sent: a, with: {v: msg}}, b(v): {sent: b, with: {v: msg}}}";
    let text = format!("trace: '{trace}'\nevents: {events}\nwhere: {{{definitions}}}");
    let node = Node::parse("test", text).unwrap();
    let (events, definitions) =
        (node.get("events").unwrap().read().unwrap(), node.get("where").unwrap().read().unwrap());
    let (trace, files) = (node.get("trace").unwrap(), &mut Files::default());
    let loaded = Protocol::load(trace, &events, &definitions, 1000, false, &LoadContext::new(files));
    loaded.unwrap_or_else(|error| panic!("{error}"))
}

fn second(seconds: u64) -> Time {
    Time::from_micros(seconds * 1_000_000)
}

fn start(protocol: &Protocol) -> (Vec<TraceTerm>, Nullability) {
    let start = TraceTerm::begin(&protocol.grammar, protocol.grammar.root, &[]);
    let nullability = protocol.deriver(Time::ZERO, &[]).nullability(&start, Time::ZERO).unwrap();
    (vec![start], nullability)
}

fn advance(
    protocol: &Protocol,
    alternatives: &[TraceTerm],
    due: u64,
    event: TimedTrace,
) -> (Vec<TraceTerm>, Nullability) {
    let (ty, value, at) = event;
    let mut arguments = [None, None];
    arguments[ty] = Some(vec![Value::Int(value)]);
    protocol.deriver(second(at), &arguments).advance(alternatives, second(due)).unwrap()
}

proptest! {
    #![proptest_config(property_tests())]

    /// Every trace of up to four events is tried, at one set of times. A missed deadline is a refusal.
    #[test]
    fn the_monitor_accepts_just_the_traces_that_the_definition_does(
        tree in trees(), again in trees(), gaps in prop::array::uniform4(0..3_u64),
    ) {
        let protocol = protocol(&tree.text(0), &format!("Again(v0): '(b {})?'", again.text(1)));
        let mut waiting = vec![(Vec::<TimedTrace>::new(), start(&protocol))];
        while let Some((trace, (alternatives, nullability))) = waiting.pop() {
            prop_assert_eq!(nullability.can_end, tree.accepts(&trace, 0, &[], &again), "{} on {:?}", tree.text(0), trace);
            let due = trace.last().map_or(0, |event| event.2);
            let Some(at) = gaps.get(trace.len()).map(|gap| due + gap) else { continue };
            let is_late = nullability.deadline().is_some_and(|deadline| deadline.until < second(at));
            for event in [(0, 0, at), (0, 1, at), (1, 0, at), (1, 1, at)] {
                let next = advance(&protocol, if is_late { &[] } else { &alternatives }, due, event);
                waiting.push(([&trace[..], &[event]].concat(), next));
            }
        }
    }
}

#[test]
fn what_is_kept_does_not_grow_while_few_things_are_open() {
    let definitions = concat!(
        "Open: '{let v; a(v) (b(v) within 9s | Open)}?', ",
        r"Queue: '{let v; a(v) ((b | Queue) /\ (b >> b(v) all))}?', ",
        "Hopeful: '(a ((b(-1) within 3s)? | Hopeful))?'"
    );
    for trace in ["Open", "Queue", "Hopeful | b*", "(a* b*)* | any*"] {
        let protocol = protocol(trace, definitions);
        let (mut alternatives, mut sizes) = (start(&protocol).0, Vec::new());
        // Three are opened, and then closed in the same order.
        for at in 0..600_u64 {
            let event = (at as usize / 3 % 2, (at / 6 * 3 + at % 3) as i64, at);
            alternatives = advance(&protocol, &alternatives, at.saturating_sub(1), event).0;
            sizes.push(alternatives.iter().map(TraceTerm::size).sum::<usize>());
        }
        assert!(sizes[599] > 0 && sizes[300..].iter().max() <= sizes[..30].iter().max(), "{trace}: {sizes:?}");
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let protocol = protocol("Nest", "Nest: '{let v; a(v) Nest b(v)}*'");
    let open = |left: Vec<TraceTerm>, value| advance(&protocol, &left, 0, (0, value, 0)).0;
    let nested = (0..20_000).fold(start(&protocol).0, open);
    assert!(!advance(&protocol, &nested, 0, (1, 19_999, 0)).0.is_empty());
    assert!(advance(&protocol, &nested, 0, (1, 19_998, 0)).0.is_empty());
}
