//! Plays bytes to the gateway's codec and the engine behind it, with no sockets.

use bytes::BytesMut;

use super::codec::{self, Codec};
use crate::engine::{Input, Observer, Run, SideEffect, WireEffect};
use crate::lang::{Duration, Result, Time};
use crate::mqtt::{ConnectionId, Reason, WirePacket};

const LIMIT: usize = 1000;

/// Before each packet is a byte. Its low two bits pick one of four clients, the next hangs that one up first, and the
/// high five are the seconds that pass.
pub(crate) fn converse(bytes: &[u8], run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
    let (mut bytes, mut now) = (BytesMut::from(bytes), Time::ZERO);
    let mut connections: [Option<(ConnectionId, Codec)>; 4] = Default::default();
    for serial in 1.. {
        if bytes.is_empty() {
            break;
        }
        let cue = bytes.split_to(1)[0];
        let Ok(Some(frame)) = codec::frame(&mut bytes, LIMIT) else { break };
        now = now + Duration::from_secs((cue >> 3).into());
        while run.next_instant().is_some_and(|next| next <= now) {
            run.step(observer)?;
        }
        let connection = &mut connections[usize::from(cue & 3)];
        let mut packets = Vec::new();
        if cue & 4 != 0
            && let Some((id, _)) = connection.take()
        {
            packets.push((id, WirePacket::Close(Reason::Closed)));
        }
        if let Some((id, codec)) = connection {
            let packet = codec.decode(&frame);
            let is_broken = packet.is_err();
            packets.push((*id, packet.unwrap_or_else(WirePacket::Close)));
            if is_broken {
                *connection = None;
            }
        } else if let Ok(login) = codec::read_login(&frame, LIMIT, format!("auto-{serial}")) {
            *connection = Some((ConnectionId(serial), login.codec));
            packets.push((ConnectionId(serial), WirePacket::Connect(Box::new(login.connect))));
        }
        run.receive(now, packets.into_iter().map(|(id, packet)| Input::Packet(id, packet)).collect(), observer)?;
        for effect in run.side_effects() {
            let SideEffect::Wire(to, WireEffect::Send(packet)) = effect else { continue };
            for connection in &mut connections {
                let Some((_, codec)) = connection.as_ref().filter(|(id, _)| *id == to) else { continue };
                let mut out = Vec::new();
                codec.encode(&packet, &mut out);
                let mut out = BytesMut::from(&out[..]);
                let _ = codec::frame(&mut out, usize::MAX);
                assert!(out.is_empty(), "{packet:?} was not written as one whole packet");
                if packet.is_last() {
                    *connection = None;
                }
            }
        }
    }
    Ok(())
}
