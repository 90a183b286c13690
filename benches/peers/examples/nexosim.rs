//! The system of rooms.yaml in NeXosim, on one thread, monitor included. Prints how many messages were sent, how many
//! were answered, and how many were late.
//!
//! It is written to be fast: messages are numbers on wired ports, with no topics to match.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use nexosim::model::{Context, Model, schedulable};
use nexosim::ports::Output;
use nexosim::simulation::{Mailbox, SimInit};
use nexosim::time::MonotonicTime;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static SENT: AtomicU64 = AtomicU64::new(0);
static ANSWERED: AtomicU64 = AtomicU64::new(0);
static LATE: AtomicU64 = AtomicU64::new(0);

const PERIOD: Duration = Duration::from_secs(10);
const WITHIN: Duration = Duration::from_secs(1);

/// A room, and its temperature.
type Reading = (usize, u64);

#[derive(Default, Serialize, Deserialize)]
struct Thermometer {
    room: usize,
    ticks: u64,
    readings: Output<Reading>,
}

#[Model]
impl Thermometer {
    #[nexosim(init)]
    async fn init(&mut self, cx: &Context<Self>) {
        cx.schedule_periodic_event(PERIOD, PERIOD, schedulable!(Self::tick), ()).unwrap();
    }

    #[nexosim(schedulable)]
    async fn tick(&mut self) {
        self.ticks += 1;
        SENT.fetch_add(1, Relaxed);
        self.readings.send((self.room, 20 + 2 * self.ticks)).await;
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Controller {
    fans: Vec<Output<bool>>,
}

#[Model]
impl Controller {
    async fn read(&mut self, (room, celsius): Reading) {
        if celsius > 30 {
            SENT.fetch_add(1, Relaxed);
            self.fans[room].send(true).await;
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Fan {
    room: usize,
    is_running: bool,
    received: Output<usize>,
}

#[Model]
impl Fan {
    async fn command(&mut self, run: bool) {
        self.is_running = run;
        self.received.send(self.room).await;
    }
}

#[derive(Serialize, Deserialize)]
struct Monitor {
    /// For each room, since when each answer has been owed.
    owed: Vec<Vec<MonotonicTime>>,
}

#[Model]
impl Monitor {
    fn see_reading(&mut self, (room, celsius): Reading, cx: &Context<Self>) {
        if celsius > 30 {
            self.owed[room].push(cx.time());
            cx.schedule_event(WITHIN, schedulable!(Self::deadline), room).unwrap();
        }
    }

    fn see_command(&mut self, room: usize) {
        ANSWERED.fetch_add(self.owed[room].len() as u64, Relaxed);
        self.owed[room].clear();
    }

    #[nexosim(schedulable)]
    fn deadline(&mut self, room: usize, cx: &Context<Self>) {
        if self.owed[room].iter().any(|since| *since + WITHIN <= cx.time()) {
            LATE.fetch_add(1, Relaxed);
        }
    }
}

fn main() {
    let argument = |at| std::env::args().nth(at).and_then(|text| text.parse().ok()).expect("rooms, then seconds");
    let (rooms, seconds): (usize, usize) = (argument(1), argument(2));
    let (to_controller, to_monitor) = (Mailbox::with_capacity(rooms), Mailbox::with_capacity(2 * rooms));
    let (mut bench, mut controller) = (SimInit::with_num_threads(1), Controller::default());
    for room in 0..rooms {
        let mut thermometer = Thermometer { room, ..Thermometer::default() };
        thermometer.readings.connect(Monitor::see_reading, &to_monitor);
        thermometer.readings.connect(Controller::read, &to_controller);
        let (mut fan, to_fan) = (Fan { room, ..Fan::default() }, Mailbox::new());
        fan.received.connect(Monitor::see_command, &to_monitor);
        controller.fans.push(Output::new());
        controller.fans[room].connect(Fan::command, &to_fan);
        bench = bench.add_model(thermometer, Mailbox::new(), &format!("thermometer-{room}"));
        bench = bench.add_model(fan, to_fan, &format!("fan-{room}"));
    }
    bench = bench.add_model(controller, to_controller, "controller");
    bench = bench.add_model(Monitor { owed: vec![Vec::new(); rooms] }, to_monitor, "monitor");
    bench.init(MonotonicTime::EPOCH).unwrap().step_until(Duration::from_secs(seconds as u64)).unwrap();
    println!("{} {} {}", SENT.load(Relaxed), ANSWERED.load(Relaxed), LATE.load(Relaxed));
}
