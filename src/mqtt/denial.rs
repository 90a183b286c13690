//! Access rules: topics that a client may not publish or subscribe to.

use std::fmt;
use std::str::FromStr;

use super::{ClientInfo, ClientPattern, End};
use crate::lang::{Filter, suggest};

/// `publish TOPIC` or `subscribe TOPIC`, perhaps with `by CLIENT`.
#[derive(Clone, Debug)]
pub(crate) struct Denial {
    end: End,
    pub(crate) topics: Filter,
    who: Option<ClientPattern>,
}

impl Denial {
    pub(crate) fn applies(&self, end: End, client: &ClientInfo) -> bool {
        self.end == end && self.who.as_ref().is_none_or(|who| who.is(client))
    }
}

impl FromStr for Denial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write `publish TOPIC` or `subscribe TOPIC`, perhaps with `by CLIENT`";
        let (verb, rest) = text.trim().split_once(' ').ok_or(form)?;
        let help = || suggest(verb, ["publish", "subscribe"]).unwrap_or_default();
        let end = match verb {
            "publish" => End::Sent,
            "subscribe" => End::Received,
            _ => return Err(format!("`{verb}` cannot be denied: {}", help())),
        };
        let (topics, who) = rest.rsplit_once(" by ").map_or((rest, None), |(topics, who)| (topics, Some(who)));
        let who = who.map(|who| ClientPattern::new(who.trim()));
        Ok(Self { end, topics: Filter::parse(topics.trim())?, who })
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "deny {} {}", if self.end == End::Sent { "publish" } else { "subscribe" }, self.topics)?;
        if let Some(who) = &self.who {
            write!(out, " by {who}")?;
        }
        Ok(())
    }
}
