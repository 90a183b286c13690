//! The system of rooms.yaml as a bare heap loop with a topic match: the limit for any simulator of it.
//! Prints how many messages were sent and answered.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

fn main() {
    let argument = |at, usual| std::env::args().nth(at).and_then(|text| text.parse().ok()).unwrap_or(usual);
    let (rooms, seconds): (u64, u64) = (argument(1, 1000), argument(2, 3000));
    // The time, the order, and a topic with its number. A thermometer's tick has no topic.
    let mut agenda: BinaryHeap<_> = (0..rooms).map(|room| Reverse((10, room, String::new(), room))).collect();
    let (mut order, mut sent, mut answered) = (rooms, 0, 0);
    let mut owed = vec![0; rooms as usize];
    while let Some(Reverse((now, _, topic, number))) = agenda.pop().filter(|Reverse((now, ..))| *now <= seconds) {
        let mut schedule = |at, topic: String, number| {
            order += 1;
            sent += u64::from(!topic.is_empty());
            agenda.push(Reverse((at, order, topic, number)));
        };
        let levels = topic.strip_prefix("room/").and_then(|rest| rest.split_once('/'));
        match levels.and_then(|(room, kind)| Some((room.parse::<usize>().ok()?, kind))) {
            None => {
                schedule(now, format!("room/{number}/temp"), 20 + now / 5);
                schedule(now + 10, String::new(), number);
            }
            Some((room, "temp")) if number > 30 => {
                owed[room] += 1;
                schedule(now, format!("room/{room}/fan"), 1);
            }
            Some((room, "fan")) => answered += std::mem::take(&mut owed[room]),
            Some(_) => {}
        }
    }
    println!("{sent} {answered} 0");
}
