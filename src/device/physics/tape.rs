//! Rates as a list of operations on registers, which is many times quicker to run than their trees.
//!
//! A *switch* is a comparison, a rounding, or the choice in a `min` or a `max`. Its outcome is held for the length of a
//! step, so that the rates are smooth, and the step is ended where a switch would turn.

use crate::lang::{Gaps, Operator, gap_between};

/// What is done with the operands.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Apply(fn(f64) -> f64),
    /// The first operand if this register is not zero, and else the second.
    Choose(usize),
    Compare(Operator),
    Floor,
}

struct Instruction {
    arithmetic: Arithmetic,
    operands: [usize; 2],
    result: usize,
}

/// Whether a run of the tape sets its switches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Switches {
    Set,
    Held,
}

/// Booleans are 0 and 1, and lengths of time are microseconds.
#[derive(Default)]
pub(super) struct Tape {
    pub(super) registers: Vec<f64>,
    instructions: Vec<Instruction>,
    /// Their positions among the instructions.
    switches: Vec<usize>,
}

impl Tape {
    pub(super) fn register(&mut self, value: f64) -> usize {
        self.registers.push(value);
        self.registers.len() - 1
    }

    /// Returns the register of the result.
    pub(super) fn add(&mut self, arithmetic: Arithmetic, first: usize, second: usize) -> usize {
        if matches!(arithmetic, Arithmetic::Compare(_) | Arithmetic::Floor) {
            self.switches.push(self.instructions.len());
        }
        let result = self.register(0.0);
        self.instructions.push(Instruction { arithmetic, operands: [first, second], result });
        result
    }

    pub(super) fn has_switches(&self) -> bool {
        !self.switches.is_empty()
    }

    pub(super) fn run(&mut self, switches: Switches) {
        let registers = &mut self.registers[..];
        for &Instruction { arithmetic, operands, result } in &self.instructions {
            let [a, b] = [registers[operands[0]], registers[operands[1]]];
            registers[result] = match arithmetic {
                Arithmetic::Add => a + b,
                Arithmetic::Subtract => a - b,
                Arithmetic::Multiply => a * b,
                Arithmetic::Divide => a / b,
                Arithmetic::Power => libm::pow(a, b),
                Arithmetic::Apply(function) => function(a),
                Arithmetic::Choose(condition) if registers[condition] != 0.0 => a,
                Arithmetic::Choose(_) => b,
                Arithmetic::Compare(_) | Arithmetic::Floor if switches == Switches::Held => continue,
                Arithmetic::Compare(operator) => f64::from(compare(operator, a, b)),
                Arithmetic::Floor => a.floor(),
            };
        }
    }

    /// After a run, adds numbers that keep their signs until a switch turns.
    pub(super) fn note_gaps(&self, gaps: &mut Gaps) {
        for Instruction { arithmetic, operands, result } in self.switches.iter().map(|at| &self.instructions[*at]) {
            let ([a, b], held) = (operands.map(|operand| self.registers[operand]), self.registers[*result]);
            match arithmetic {
                Arithmetic::Floor => gaps.sides.extend([gap_between(a, held), gap_between(a, held + 1.0)]),
                _ => gaps.sides.push(gap_between(a, b)),
            }
        }
    }
}

fn compare(operator: Operator, a: f64, b: f64) -> bool {
    match operator {
        Operator::Less => a < b,
        Operator::AtMost => a <= b,
        Operator::Greater => a > b,
        Operator::AtLeast => a >= b,
        Operator::NotEqual => a != b,
        _ => a == b,
    }
}
