//! The control channel of `mqrig broker`: a test in any language writes requests as lines of JSON, and reads the
//! replies and the broker's events.

mod request;

use std::io::{self, BufRead, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration as Wall;

use serde_json::{Value as Json, json};

use super::Runner;
use crate::data::TraceWriter;
use crate::engine::Observer;
use crate::judge::Outcome;
use crate::lang::{Diagnostic, Duration, Result, Time, printable_json};
use crate::mqtt::{ClientInfo, Event, Message};
use crate::network::Fault;
use request::{Request, Requests};

const VERSION: u32 = 1;
/// The longest that a request waits while the broker serves its clients.
const TURN: Wall = Wall::from_millis(2);
/// The link keeps each fault that has begun, with its hits.
const MOST_FAULTS: u64 = 10_000;

/// A bare broker, and the one who controls it.
struct Control<'c, W> {
    runner: Runner<'c>,
    output: Output<W>,
    /// For each of the run's faults, in order, the id by which requests name it.
    fault_ids: Vec<u64>,
    last_fault_id: u64,
    is_stopped: bool,
}

/// Writes replies and events. It blocks while they are not read, so none is lost and none piles up.
struct Output<W> {
    out: W,
    has_reader: bool,
}

/// Serves clients and requests until one says to stop, `input` ends, `output` has no reader, or a signal comes.
pub(crate) fn serve(
    mut runner: Runner,
    address: SocketAddr,
    input: impl BufRead + Send + 'static,
    output: impl Write,
) -> Result<Outcome> {
    runner.run.show_flags();
    runner.run.show_acknowledgements();
    runner.run.show_connections();
    let last_fault_id = runner.run.faults().all().count() as u64;
    let output = Output { out: output, has_reader: true };
    let fault_ids = (1..=last_fault_id).collect();
    let mut control = Control { runner, output, fault_ids, last_fault_id, is_stopped: false };
    match control.serve(address, input) {
        Ok(()) => control.runner.finish(),
        Err(error) => Err(control.runner.abandon(error)),
    }
}

impl<W: Write> Control<'_, W> {
    fn serve(&mut self, address: SocketAddr, input: impl BufRead + Send + 'static) -> Result<()> {
        let (sender, requests) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            for request in Requests::new(input) {
                if sender.send(request).is_err() {
                    break;
                }
            }
        });
        self.output.json(&json!({"mqrig_control": VERSION, "host": address.ip(), "port": address.port()}))?;
        // The faults of `--fault` are in force before anyone is told to connect.
        self.settle(Time::ZERO)?;
        let mut line = 0_u64;
        while self.output.flush()? && !self.is_stopped && !self.runner.is_stopped() {
            match requests.try_recv() {
                Ok(request) => {
                    line += 1;
                    let (key, value) = match self.obey(request)? {
                        Ok(result) => ("result", result),
                        Err(refusal) => ("error", json!(refusal)),
                    };
                    self.output.json(&json!({"reply": line, key: value}))?;
                }
                Err(TryRecvError::Empty) => self.runner.advance(Time::NEVER, TURN, Some(&mut self.output))?,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        Ok(())
    }

    /// The outer error ends the broker. The inner one is only this request's.
    fn obey(&mut self, request: Result<Request>) -> Result<Result<Json>> {
        // What clients have sent by now comes before the request.
        self.runner.advance(Time::NEVER, Wall::ZERO, Some(&mut self.output))?;
        let at = self.runner.pacer.clock() + Duration::from_micros(1);
        let result = request.and_then(|request| match request {
            Request::AddFault(fault) => self.add_fault(&fault, at),
            Request::RemoveFault(id) => self.remove_fault(id, at),
            Request::ListFaults => Ok(self.list_faults()),
            Request::Publish(body) => {
                self.runner.run.inject(at, body);
                Ok(json!({"us": at.micros()}))
            }
            Request::Stop => {
                self.is_stopped = true;
                Ok(json!({"us": at.micros()}))
            }
        });
        self.settle(at)?;
        Ok(result)
    }

    /// Runs all that is due by `at`, and carries it out on the sockets.
    fn settle(&mut self, at: Time) -> Result<()> {
        self.runner.run_until(at, &mut self.output)?;
        self.runner.idle(Wall::ZERO, Some(&mut self.output))
    }

    fn add_fault(&mut self, fault: &Fault, at: Time) -> Result<Json> {
        if self.last_fault_id >= MOST_FAULTS {
            return Err(Diagnostic::new(format!("a broker takes at most {MOST_FAULTS} faults")).help("start another"));
        }
        self.runner.add_fault(fault, at)?;
        self.last_fault_id += 1;
        self.fault_ids.push(self.last_fault_id);
        Ok(json!({"us": at.micros(), "id": self.last_fault_id}))
    }

    fn remove_fault(&mut self, id: u64, at: Time) -> Result<Json> {
        if !(1..=self.last_fault_id).contains(&id) {
            return Err(Diagnostic::new(format!("there is no fault {id}")).help("`list_faults` gives their ids"));
        }
        if let Ok(number) = self.fault_ids.binary_search(&id)
            && self.runner.run.faults_mut().stop(number, at)
        {
            self.fault_ids.remove(number);
        }
        Ok(json!({"us": at.micros()}))
    }

    fn list_faults(&self) -> Json {
        let entry = |(id, (fault, hits)): (_, (&Fault, _))| json!({"id": id, "fault": fault.to_string(), "hits": hits});
        json!({"faults": self.fault_ids.iter().zip(self.runner.run.faults().all()).map(entry).collect::<Json>()})
    }
}

impl<W: Write> Output<W> {
    fn json(&mut self, json: &Json) -> Result<()> {
        self.line(format!("{json}\n"))
    }

    fn event(&mut self, write: impl FnOnce(&mut TraceWriter<&mut Vec<u8>>) -> io::Result<()>) -> Result<()> {
        let mut line = Vec::new();
        self.check(write(&mut TraceWriter::new(&mut line).with_payloads_as_text()))?;
        self.line(String::from_utf8_lossy(&line).into_owned())
    }

    fn line(&mut self, line: String) -> Result<()> {
        // Some readers end a line at these too.
        let line = printable_json(line).replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029");
        let written = self.out.write_all(line.as_bytes());
        self.check(written)
    }

    /// Says whether anyone is still reading.
    fn flush(&mut self) -> Result<bool> {
        let flushed = self.out.flush();
        self.check(flushed)?;
        Ok(self.has_reader)
    }

    fn check(&mut self, written: io::Result<()>) -> Result<()> {
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.has_reader = false,
            Err(error) => return Err(Diagnostic::rig(format!("cannot write to the control channel: {error}"))),
            Ok(()) => {}
        }
        Ok(())
    }
}

impl<W: Write> Observer for Output<W> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.event(|writer| writer.event(event))
    }

    fn see_routed(&mut self, at: Time, sender: &ClientInfo, message: &Message) -> Result<()> {
        self.event(|writer| writer.routed(at, sender, message))
    }
}
