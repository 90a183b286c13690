//! The checks of an audit: what each asks, why it matters, and how it is usually met.

use std::str::FromStr;

use strum::VariantArray;

use crate::lang::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Check {
    StartsBeforeBroker,
    Reconnects,
    Resubscribes,
    BacksOff,
    KeepsAlive,
    NoticesSilence,
    Resends,
    UndoesWill,
    TakesSplitPackets,
    SurvivesPayloads,
    FollowsProtocol,
}

impl Check {
    pub(crate) const ALL: &[Self] = Self::VARIANTS;

    pub(crate) fn id(self) -> &'static str {
        self.into()
    }

    /// What comes before the words of its cases that pass.
    pub(super) fn praise(self) -> &'static str {
        match self {
            Self::Reconnects | Self::NoticesSilence => "it was back ",
            Self::BacksOff => "it tried ",
            Self::TakesSplitPackets => "it read ",
            Self::SurvivesPayloads => "it lived through ",
            Self::FollowsProtocol => "it broke no rule ",
            _ => "",
        }
    }

    /// Why a failure matters in the field.
    pub(crate) fn why(self) -> &'static str {
        match self {
            Self::StartsBeforeBroker => "After a power cut, devices and services are often up before the broker is.",
            Self::Reconnects => "Every connection ends some day: brokers are upgraded, and routers restart.",
            Self::Resubscribes => "The program looks healthy and connected, but no message reaches it any more.",
            Self::BacksOff => {
                "A fleet that does this keeps a recovering broker down, and drains batteries and data plans."
            }
            Self::KeepsAlive => "The broker drops the program whenever it is idle, and publishes its will.",
            Self::NoticesSilence => {
                "NATs and mobile networks drop connections without a word, and the program then hangs."
            }
            Self::Resends => "A message at QoS 1 or 2 is lost if its connection ends at the wrong moment.",
            Self::UndoesWill => "After one short outage, everyone who reads that topic takes the program for dead.",
            Self::TakesSplitPackets => {
                "TCP keeps no boundaries, so on a real network one read may bring part of a packet."
            }
            Self::SurvivesPayloads => {
                "One bad message takes the program down, and if it is retained does so at each start."
            }
            Self::FollowsProtocol => "Strict brokers close the connection, and others lose or repeat messages.",
        }
    }

    pub(crate) fn fix(self) -> &'static str {
        match self {
            Self::StartsBeforeBroker => {
                "Retry the first connect as you do later ones. In paho, use `connect_async`, and \
                `loop_forever(retry_first_connection=True)` or `loop_start`."
            }
            Self::Reconnects => {
                "Connect again in a loop, whatever ended the connection, and after a CONNACK that says no."
            }
            Self::Resubscribes => "Subscribe in the handler that runs on each connect, and not once at the start.",
            Self::BacksOff => {
                "Wait before each attempt: about a second at first, doubling up to a limit, with some jitter."
            }
            Self::KeepsAlive => "Keep the library's network loop running, and do slow work outside its callbacks.",
            Self::NoticesSilence => {
                "Turn keep-alive on, and close a connection on which a PINGRESP or the CONNACK is overdue."
            }
            Self::Resends => {
                "Keep each message until it is acknowledged, and send it again with its packet id on reconnecting."
            }
            Self::UndoesWill => "Publish the retained status in the handler that runs on each connect.",
            Self::TakesSplitPackets => {
                "Read until the packet's whole length has come, and keep what is left for the next."
            }
            Self::SurvivesPayloads => "Catch errors around decoding in the message handler, log them, and go on.",
            Self::FollowsProtocol => "Mend the packet that is named, or use a maintained client library.",
        }
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || suggest(text, Self::ALL.iter().map(|check| check.id())).unwrap_or_default();
        Self::ALL.iter().copied().find(|check| check.id() == text).ok_or_else(unknown)
    }
}
