//! The quantities of devices whose rates read each other, solved together one step at a time.
//!
//! Steps depend only on the equations and on the rules that change them. Reading a value inside a step changes nothing.

use super::compile::{RateCompiler, Source, Steady, as_register};
use super::step::{self, Curve};
use super::tape::{Switches, Tape};
use super::{Placed, first_change};
use crate::device::Interpreter;
use crate::lang::{Cause, Domain, Duration, EvalError, EvalResult, Time, Value};

/// In units of the rates' time.
const LONGEST_STEP: f64 = 10.0;
const LARGEST: f64 = 1e100;
const SHORT_STEP: Duration = Duration::from_micros(1000);
/// In one unit of the rates' time.
const MOST_SHORT_STEPS: u32 = 100_000;

/// An error, with the device that it is in.
pub(crate) type FlowError = (usize, EvalError);

struct Quantity<'m> {
    rate: Source<'m>,
    variable: usize,
    name: &'m str,
    /// The register of its rate.
    register: usize,
    /// What turns that into a rate in the system's unit of time.
    scale: f64,
    is_absent: bool,
    range: (f64, f64),
}

/// A system of differential equations, and the step that it is in.
pub(super) struct System<'m> {
    /// In order.
    pub(super) members: Vec<usize>,
    quantities: Vec<Quantity<'m>>,
    tape: Tape,
    steady: Vec<Steady<'m>>,
    /// The shortest `per`.
    unit: Duration,
    curves: Vec<Curve>,
    scratch: Vec<f64>,
    from: Time,
    /// Sooner than `length` says, if a switch turns or a quantity leaves its range.
    pub(super) to: Time,
    /// This and the next are in units.
    length: f64,
    next_length: f64,
    /// Since when they have been counted, and how many.
    short_steps: (Time, u32),
}

impl Quantity<'_> {
    fn error(&self, complaint: impl std::fmt::Display) -> FlowError {
        (self.rate.device, self.rate.expression.stuck(Cause::Logic, format!("`{}` {complaint}", self.name)))
    }

    fn slope(&self, tape: &Tape) -> f64 {
        if self.is_absent { 0.0 } else { tape.registers[self.register] * self.scale }
    }
}

impl<'m> System<'m> {
    pub(super) fn new(members: Vec<usize>, devices: &[Placed<'m>]) -> EvalResult<Self> {
        let flows = || members.iter().filter_map(|device| Some((*device, devices[*device].machine.flow.as_ref()?)));
        let unit = flows().map(|(_, flow)| flow.per).min().unwrap_or_default();
        let all = flows().flat_map(|(device, flow)| flow.rates.iter().map(move |(variable, _)| (device, *variable)));
        let (mut compiler, mut quantities, mut curves) = (RateCompiler::new(devices, all), Vec::new(), Vec::new());
        for (device, flow) in flows() {
            for (variable, expression) in &flow.rates {
                let (rate, declared) = (Source { device, expression }, &devices[device].machine.variables[*variable]);
                let (low, high) =
                    if let Domain::Real(low, high) = declared.domain { (low, high) } else { (None, None) };
                curves.push(Curve::with_tolerance(flow.tolerance));
                quantities.push(Quantity {
                    rate,
                    variable: *variable,
                    name: &declared.name,
                    register: compiler.add(rate, &expression.root)?,
                    scale: unit.micros() as f64 / flow.per.micros() as f64,
                    is_absent: false,
                    range: (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)),
                });
            }
        }
        compiler.steady.sort_by_key(|steady| steady.source.device);
        Ok(Self {
            curves,
            scratch: vec![0.0; quantities.len()],
            tape: compiler.tape,
            steady: compiler.steady,
            from: Time::ZERO,
            to: Time::ZERO,
            length: 1.0,
            next_length: 1.0,
            short_steps: (Time::ZERO, 0),
            members,
            quantities,
            unit,
        })
    }

    fn units(&self, length: Duration) -> f64 {
        length.micros() as f64 / self.unit.micros() as f64
    }

    /// How far into the step a time is, in units and as a share.
    fn progress(&self, at: Time) -> (f64, f64) {
        let elapsed = self.units(at - self.from);
        (elapsed, elapsed / self.length)
    }

    /// Each of a device's flowing variables and its value, at a time within the step.
    pub(super) fn values_of(&self, device: usize, at: Time) -> impl Iterator<Item = (usize, f64)> {
        let first = self.quantities.partition_point(|quantity| quantity.rate.device < device);
        let (all, progress) = (self.quantities[first..].iter().zip(&self.curves[first..]), self.progress(at));
        all.take_while(move |(quantity, _)| quantity.rate.device == device).map(move |(quantity, curve)| {
            (quantity.variable, curve.at(progress).clamp(quantity.range.0, quantity.range.1))
        })
    }

    /// Takes in what rules have done to a member, and ends the step if that changes a quantity or what a rate reads.
    pub(super) fn review(&mut self, member: usize, device: &Interpreter, is_present: bool, now: Time) {
        let variables = device.memory().1;
        let mut has_changed = self.values_of(member, now).any(|(at, value)| variables[at].as_number() != Some(value));
        let first = self.steady.partition_point(|steady| steady.source.device < member);
        for Steady { source, expr, register } in self.steady[first..].iter().take_while(|it| it.source.device == member)
        {
            let value = source.expression.eval_part(expr, &mut device.view(now));
            let value = as_register(&value.unwrap_or(Value::Null)).unwrap_or(f64::NAN);
            has_changed |= std::mem::replace(&mut self.tape.registers[*register], value).to_bits() != value.to_bits();
        }
        let first = self.quantities.partition_point(|quantity| quantity.rate.device < member);
        for quantity in self.quantities[first..].iter_mut().take_while(|quantity| quantity.rate.device == member) {
            has_changed |= std::mem::replace(&mut quantity.is_absent, !is_present) == is_present;
        }
        if has_changed {
            self.to = now;
        }
    }

    /// Begins the next step, from the members' variables.
    pub(super) fn go_on(&mut self, devices: &[Interpreter], now: Time) -> Result<(), FlowError> {
        let held = |device: usize, variable: usize| devices[device].memory().1[variable].as_number();
        for (at, quantity) in self.quantities.iter().enumerate() {
            let value =
                held(quantity.rate.device, quantity.variable).ok_or_else(|| quantity.error("is not a number"))?;
            (self.curves[at].start, self.curves[at].peak) = (value, self.curves[at].peak.max(value.abs()));
            self.tape.registers[at] = value;
        }
        self.tape.registers[self.quantities.len()] = now.micros() as f64;
        self.tape.run(Switches::Set);
        self.count_step(now)?;
        self.find_slopes(devices, now)?;
        self.from = now;
        self.step(self.end_near(self.next_length))?;
        if let Some(turn) = self.first_turn() {
            // The error was judged by points that may all lie past the turn.
            let planned = self.next_length;
            self.step(turn)?;
            if self.to == turn {
                self.next_length = planned;
            }
            self.to = self.first_turn().unwrap_or(self.to);
        }
        Ok(())
    }

    fn count_step(&mut self, now: Time) -> Result<(), FlowError> {
        let (since, count) = &mut self.short_steps;
        if now - *since > self.unit {
            (*since, *count) = (now, 0);
        }
        *count += u32::from(now - self.from < SHORT_STEP);
        if *count <= MOST_SHORT_STEPS {
            return Ok(());
        }
        let speed = |at: &usize| self.quantities[*at].slope(&self.tape).abs() / self.curves[*at].size();
        let fastest = (0..self.curves.len()).max_by(|a, b| speed(a).total_cmp(&speed(b))).unwrap_or_default();
        Err(self.quantities[fastest].error(format_args!(
            "needs over {MOST_SHORT_STEPS} steps in {}; if a level switches it back and forth, use two levels that are \
             apart, and otherwise a shorter `per`",
            self.unit
        )))
    }

    fn find_slopes(&mut self, devices: &[Interpreter], now: Time) -> Result<(), FlowError> {
        let instant = self.units(Duration::from_micros(1));
        let is_sound = self.steady.iter().all(|steady| self.tape.registers[steady.register].is_finite());
        for (quantity, curve) in self.quantities.iter().zip(&mut self.curves) {
            curve.slope = quantity.slope(&self.tape);
            if curve.start.abs() > LARGEST {
                return Err(quantity.error(format_args!("has blown up, to {:.1e}", curve.start)));
            }
            // The usual evaluator says which part is at fault.
            let is_suspect = !is_sound || !curve.slope.is_finite();
            if is_suspect && !quantity.is_absent {
                let Source { device, expression } = quantity.rate;
                expression.eval(&mut devices[device].view(now)).map_err(|error| (device, error))?;
            }
            if !curve.slope.is_finite() {
                return Err(quantity.error("has a rate that is not a number"));
            }
            let (next, (low, high)) = (curve.start + curve.slope * instant, quantity.range);
            if curve.start == low && next < low || curve.start == high && next > high {
                return Err(quantity.error(format_args!("flows out of its range, past {}", curve.start)));
            }
        }
        Ok(())
    }

    /// Steps end at round times where they can, so that those of many systems share their instants.
    fn end_near(&self, length: f64) -> Time {
        let (wanted, mut round) = (((length * self.unit.micros() as f64) as u64).max(1), self.unit.micros());
        while round > 1 && round > wanted / 2 {
            round /= 2;
        }
        Time::from_micros(self.from.micros().saturating_add(wanted) / round * round)
    }

    /// Takes a step until `to`, or as much shorter a one as is accurate enough.
    fn step(&mut self, to: Time) -> Result<(), FlowError> {
        self.to = to;
        loop {
            self.length = self.units(self.to - self.from);
            let Self { quantities, tape, curves, scratch, .. } = self;
            let (from, unit, length) = (self.from.micros() as f64, self.unit.micros() as f64, self.length);
            step::take(curves, length, scratch, |elapsed, values| {
                tape.registers[..values.len()].copy_from_slice(values);
                tape.registers[values.len()] = from + elapsed * unit;
                tape.run(Switches::Held);
                for (slope, quantity) in values.iter_mut().zip(quantities.iter()) {
                    *slope = quantity.slope(tape);
                }
            });
            let mut worst = 0.0_f64;
            for curve in curves.iter() {
                let share = curve.error(length) / (curve.tolerance * curve.size());
                worst = if share.is_nan() { f64::INFINITY } else { worst.max(share) };
            }
            self.next_length = (length * (0.9 * libm::pow(worst, -0.2)).clamp(0.2, 5.0)).min(LONGEST_STEP);
            if worst <= 1.0 {
                return Ok(());
            }
            if self.to - self.from == Duration::from_micros(1) {
                return self.step_straight();
            }
            self.to = self.end_near(self.next_length);
        }
    }

    /// No step is shorter than a microsecond. That is short enough for a corner, or for a rate that ends at a switch.
    fn step_straight(&mut self) -> Result<(), FlowError> {
        for (quantity, curve) in self.quantities.iter().zip(&mut self.curves) {
            if curve.error(self.length) > 1e-6 * curve.start.abs().max(1.0) {
                let complaint = format_args!("blows up, or changes too fast to follow; it is {:.3e}", curve.start);
                return Err(quantity.error(complaint));
            }
            curve.straighten(self.length);
        }
        self.next_length = 2.0 * self.length;
        Ok(())
    }

    /// When in this step a switch first turns, or a quantity leaves its range.
    fn first_turn(&mut self) -> Option<Time> {
        let is_bounded = |quantity: &Quantity| quantity.range.0.is_finite() || quantity.range.1.is_finite();
        if !self.tape.has_switches() && !self.quantities.iter().any(is_bounded) {
            return None;
        }
        first_change(self.from, self.to, |at, gaps| {
            let progress = self.progress(at);
            for (number, (quantity, curve)) in self.quantities.iter().zip(&self.curves).enumerate() {
                let (value, (low, high)) = (curve.at(progress), quantity.range);
                self.tape.registers[number] = value;
                if is_bounded(quantity) {
                    gaps.sides.push((value - low).min(high - value));
                }
            }
            self.tape.registers[self.quantities.len()] = at.micros() as f64;
            self.tape.run(Switches::Held);
            self.tape.note_gaps(gaps);
        })
    }
}
