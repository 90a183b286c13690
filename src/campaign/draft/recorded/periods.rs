//! Proposes monitors for what is sent unasked: again and again, or at all.

use indexmap::IndexMap;

use super::margin::{measured, round_length};
use super::stream::{Source, Stream};
use super::traffic::Traffic;
use crate::campaign::draft::text::{Proposal, block, list};
use crate::lang::{Duration, Time, counted};

const FEWEST_PAUSES: usize = 4;
const MOST_LISTED: usize = 8;

/// That each of its topics keeps to the period that it had. The limit allows a late message, but seldom a missing one.
pub(super) fn period(stream: &Stream, traffic: &Traffic) -> Option<Proposal> {
    traffic.origin?;
    let mut spans: IndexMap<&str, (Time, Time)> = IndexMap::new();
    let mut pauses = Vec::new();
    for message in &stream.messages {
        let at = message.sent_at;
        match spans.get_mut(message.body.topic.as_str()) {
            Some((_, last)) => {
                let last = std::mem::replace(last, at);
                if !traffic.is_cut(last, at) {
                    pauses.push(at - last);
                }
            }
            None => _ = spans.insert(&message.body.topic, (at, at)),
        }
    }
    pauses.sort_unstable();
    let usual = *pauses.get(pauses.len() / 2)?;
    let endings =
        spans.values().filter(|(_, last)| !traffic.is_cut(*last, traffic.end)).map(|(_, last)| traffic.end - *last);
    let longest = endings.chain(pauses.last().copied()).max()?;
    let is_regular = usual > Duration::ZERO && longest <= usual.times(4) && pauses[pauses.len() / 4].times(2) >= usual;
    if pauses.len() < FEWEST_PAUSES || !is_regular {
        return None;
    }
    let limit = round_length(Duration::from_micros(longest.micros() / 5 * 7));
    let mut keys = [block("silence", vec![stream.sent()]), vec![format!("at_most: {limit}")]].concat();
    let levels: Vec<_> = stream.columns.iter().filter(|column| column.is_level()).collect();
    let are_there_at_once = spans.values().all(|(first, _)| first.elapsed() <= longest);
    if let [only] = levels[..]
        && let Source::Level(position, name) = &only.source
        && are_there_at_once
        && spans.len() <= MOST_LISTED
    {
        let values = spans.keys().filter_map(|topic| topic.split('/').nth(*position));
        keys.push(format!("for_each: {{{name}: {}}}", list(values)));
    }
    let evidence = format!(
        "{} came, about one every {}{}. The longest pause was {}, which leaves {} to spare.",
        counted(stream.messages.len(), "message"),
        round_to_three_digits(usual),
        if spans.len() > 1 { format!(" on each of {} topics", spans.len()) } else { String::new() },
        measured(longest),
        limit.saturating_sub(measured(longest))
    );
    Some(Proposal::new(format!("{} keeps coming", stream.name()), evidence, keys))
}

fn round_to_three_digits(length: Duration) -> Duration {
    let step = 10u64.pow(length.micros().max(1).ilog10().saturating_sub(2));
    Duration::from_micros((length.micros() + step / 2) / step * step)
}

/// That a replay brings about as many as the recording had, where no more is known of when they come.
pub(super) fn presence(stream: &Stream) -> Proposal {
    let count = stream.messages.len();
    let mut keys =
        [block("count", vec![stream.unnamed_sent()]), vec![format!("at_least: {}", count.div_ceil(2))]].concat();
    let mut evidence = format!("It came {}, and there is no telling when it is due.", counted(count, "time"));
    // What comes once or twice may come again on each reconnect.
    if count > FEWEST_PAUSES {
        keys.push(format!("at_most: {}", count * 2));
        evidence += " The limits are half and twice that.";
    }
    Proposal::new(format!("{} is sent", stream.name()), evidence, keys)
}
