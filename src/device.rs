//! Simulated devices: the notation that they are written in, its interpreter, and code that is plugged in instead.

mod interpreter;
mod machine;
pub(crate) mod mutate;
mod physics;
pub(crate) mod plugin;
mod stepper;
#[cfg(test)]
mod tests;

pub(crate) use interpreter::{Act, Alarm, BranchProbe, Call, Interpreter, Reaction, Stimulus, position_of};
pub(crate) use machine::{
    Branch, Clause, ConstantParts, Contract, Effect, FormatText, HttpResponse, LoadContext, Login, LoginTemplate,
    LoginText, Machine, MachineText, Owner, Password, Power, Replay, ReplayRow, Rule, Send, SendText, Trigger,
    Variable,
};
pub(crate) use physics::{Physics, first_change};
pub(crate) use stepper::{Stepper, agrees};
