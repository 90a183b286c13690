//! Plays bytes to the gateway's codec and the engine behind it, with no sockets.

use bytes::BytesMut;

use super::codec::{self, Dialect};
use crate::engine::packet::{Down, LineId, Order, Reason, Up};
use crate::engine::{Observer, Run};
use crate::lang::{Duration, Result, Time};

const LIMIT: usize = 1000;

/// Before each packet is a byte. Its low two bits pick one of four clients, the next hangs that one up first, and the
/// high five are the seconds that pass.
pub(crate) fn converse(bytes: &[u8], run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
    let (mut bytes, mut now) = (BytesMut::from(bytes), Time::ZERO);
    let mut lines: [Option<(LineId, Dialect)>; 4] = Default::default();
    for serial in 1.. {
        let Some(cue) = (!bytes.is_empty()).then(|| bytes.split_to(1)[0]) else { break };
        let Ok(Some(frame)) = codec::frame(&mut bytes, LIMIT) else { break };
        now = now + Duration::from_secs((cue >> 3).into());
        while run.next_instant().is_some_and(|next| next <= now) {
            run.step(observer)?;
        }
        let line = &mut lines[usize::from(cue & 3)];
        let mut packets = Vec::from_iter(line.take_if(|_| cue & 4 != 0).map(|(id, _)| (id, Up::Lost(Reason::Closed))));
        if let Some((id, dialect)) = line {
            let up = dialect.decode(&frame);
            packets.push((*id, up.unwrap_or_else(Up::Lost)));
        } else if let Ok(greeting) = codec::greet(&frame, LIMIT, format!("auto-{serial}")) {
            *line = Some((LineId(serial), greeting.dialect));
            packets.push((LineId(serial), Up::Connect(Box::new(greeting.hello))));
        }
        line.take_if(|_| matches!(packets.last(), Some((_, Up::Lost(_)))) && cue & 4 == 0);
        run.hear(now, packets, observer)?;
        for order in run.orders() {
            let Order::Send(to, down) = order else { continue };
            let Some(line) = lines.iter_mut().find(|line| line.as_ref().is_some_and(|(id, _)| *id == to)) else {
                continue;
            };
            let mut out = Vec::new();
            line.iter().for_each(|(_, dialect)| _ = dialect.encode(&down, &mut out));
            let mut out = BytesMut::from(&out[..]);
            let _ = codec::frame(&mut out, usize::MAX);
            assert!(out.is_empty(), "{down:?} was not written as one whole packet");
            line.take_if(|_| matches!(down, Down::Close(_)));
        }
    }
    Ok(())
}
