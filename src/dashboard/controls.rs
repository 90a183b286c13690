//! What each key does, and what the person has open or selected.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::player::Player;
use crate::device::{Effect, Trigger};
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Mistake, Result};
use crate::network::Fault;
use crate::scenario::Scenario;

/// Each key as the help shows it, and what it does.
pub(super) const KEYS: [(&str, &str); 13] = [
    ("space", "pause or go on"),
    ("s", "step to the next event"),
    ("+ -", "faster, slower"),
    ("r", "restart, keeping the faults that are on"),
    ("f", "add a fault: type one, or pick one with ↑ ↓"),
    ("x", "remove a fault"),
    ("↑ ↓", "select a verdict, or in a folder a scenario"),
    ("enter", "open the evidence for the selection, or for the first failure"),
    ("n N", "where there are members, go to the next or the last that has failed"),
    ("g", "go to a member by its number"),
    ("c", "chart the next shown number"),
    ("?", "this help"),
    ("q", "quit, and print the results"),
];

/// What is selected and what is open.
#[derive(Default)]
pub(super) struct Controls {
    /// Among the judges, tests first; in a folder, among the scenarios.
    pub(super) selected: Option<usize>,
    /// How many times the chart was switched.
    pub(super) chart: usize,
    pub(super) dialog: Option<Dialog>,
}

/// A box that is open over the panes.
pub(super) enum Dialog {
    Help,
    Evidence { scroll: u16 },
    AddFault { typed: String, presets: Vec<String>, picked: Option<usize>, error: Option<Diagnostic> },
    RemoveFault { picked: usize },
    GoTo { typed: String },
}

/// A key's request to end the run.
pub(super) enum Exit {
    Quit,
    Interrupt,
}

/// The position after moving up or down among `count`, wrapping round.
fn moved(from: Option<usize>, key: KeyCode, count: usize) -> Option<usize> {
    (count > 0).then(|| match (key, from) {
        (KeyCode::Up, from) => (from.unwrap_or(0) + count - 1) % count,
        (_, from) => from.map_or(0, |from| (from + 1) % count),
    })
}

impl Controls {
    pub(super) fn press(&mut self, key: KeyEvent, player: &mut Player) -> Result<Option<Exit>> {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => {
                return Ok(Some(if player.is_finished() { Exit::Quit } else { Exit::Interrupt }));
            }
            (KeyCode::Char('u'), true) => {
                if let Some(Dialog::AddFault { typed, .. }) = &mut self.dialog {
                    typed.clear();
                }
            }
            (_, true) => {}
            (key, _) => match self.dialog.take() {
                Some(dialog) => self.dialog = dialog.press(key, player),
                None => return self.command(key, player),
            },
        }
        Ok(None)
    }

    fn command(&mut self, key: KeyCode, player: &mut Player) -> Result<Option<Exit>> {
        match key {
            KeyCode::Char('q') => return Ok(Some(Exit::Quit)),
            KeyCode::Char(' ' | 'p') => player.toggle_pause(),
            KeyCode::Char('s' | '.') => player.step()?,
            KeyCode::Char('+' | '=') => player.change_speed(true),
            KeyCode::Char('-' | '_') => player.change_speed(false),
            KeyCode::Char('r') => player.restart()?,
            KeyCode::Char('c') => self.chart += 1,
            KeyCode::Char(key @ ('n' | 'N')) => {
                player.next_member(key == 'n');
                self.selected = None;
            }
            KeyCode::Char('g') if player.runner.scenario.roster.is_some() => {
                (self.selected, self.dialog) = (None, Some(Dialog::GoTo { typed: String::new() }));
            }
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.dialog = Some(Dialog::Help),
            KeyCode::Char('x') => self.dialog = Some(Dialog::RemoveFault { picked: 0 }),
            KeyCode::Char('f') => {
                let presets = presets(player.runner.scenario);
                self.dialog = Some(Dialog::AddFault { typed: String::new(), presets, picked: None, error: None });
            }
            KeyCode::Up | KeyCode::Down | KeyCode::Tab => {
                self.selected = moved(self.selected, key, verdicts(player).len())
            }
            KeyCode::Enter | KeyCode::Char('e') => {
                if self.selected.is_none() && player.runner.scenario.roster.is_none() {
                    self.selected = verdicts(player).iter().position(|verdict| *verdict == Verdict::Fail);
                }
                self.dialog = Some(Dialog::Evidence { scroll: 0 });
            }
            KeyCode::Esc => self.selected = None,
            _ => {}
        }
        Ok(None)
    }
}

/// The verdict of each thing that can be selected.
fn verdicts(player: &Player) -> Vec<Verdict> {
    let outcome = player.runner.run.outcome();
    if player.campaign.scenarios.len() == 1 {
        return outcome.judgements().map(|(_, judgement)| judgement.verdict).collect();
    }
    let begun = player.earlier.iter().chain([&outcome]).map(|outcome| outcome.verdict());
    begun.chain(std::iter::repeat(Verdict::Inconclusive)).take(player.campaign.scenarios.len()).collect()
}

impl Dialog {
    /// The dialog that is open after this key, if any.
    fn press(mut self, key: KeyCode, player: &mut Player) -> Option<Self> {
        match (&mut self, key) {
            (_, KeyCode::Esc) | (Self::Help, _) => return None,
            (Self::AddFault { typed, error, picked, .. }, KeyCode::Char(character)) => {
                typed.push(character);
                (*error, *picked) = (None, None);
            }
            (Self::AddFault { typed, error, picked, .. }, KeyCode::Backspace) => {
                typed.pop();
                (*error, *picked) = (None, None);
            }
            (Self::AddFault { typed, presets, picked, error }, KeyCode::Up | KeyCode::Down | KeyCode::Tab) => {
                *picked = moved(*picked, key, presets.len());
                (*typed, *error) = (presets[(*picked)?].clone(), None);
            }
            (Self::AddFault { typed, error, .. }, KeyCode::Enter) => {
                let explain = |mistake: Mistake| Diagnostic::new(mistake.message).maybe_help(mistake.help);
                match typed.parse::<Fault>().map_err(explain).and_then(|fault| player.add_fault(fault)) {
                    Ok(()) => return None,
                    Err(why) => *error = Some(why),
                }
            }
            (Self::RemoveFault { picked }, KeyCode::Up | KeyCode::Down) => {
                *picked = moved(Some(*picked), key, player.live_faults().len())?
            }
            (Self::RemoveFault { picked }, KeyCode::Enter | KeyCode::Char('x')) => {
                player.remove_fault(*picked);
                return None;
            }
            (Self::GoTo { typed }, KeyCode::Char(digit @ '0'..='9')) => {
                let count = player.runner.scenario.roster.as_ref()?.count;
                if format!("{typed}{digit}").parse().is_ok_and(|member: usize| member < count) {
                    typed.push(digit);
                }
            }
            (Self::GoTo { typed }, KeyCode::Backspace) => {
                typed.pop();
            }
            (Self::GoTo { typed }, KeyCode::Enter) => {
                player.member = typed.parse().ok();
                return None;
            }
            (Self::Evidence { scroll }, KeyCode::Up) => *scroll = scroll.saturating_sub(1),
            (Self::Evidence { scroll }, KeyCode::Down) => *scroll = scroll.saturating_add(1),
            (_, KeyCode::Enter | KeyCode::Char('q' | 'e')) => return None,
            _ => {}
        }
        Some(self)
    }
}

const ON_A_CONNECTION: [&str; 9] = [
    "lag 300ms jitter 50ms to NAME",
    "throttle 100B/s from NAME",
    "half-open NAME",
    "reject NAME for 10s",
    "cut first 1 to NAME",
    "withhold pingresp to NAME",
    "flap NAME every 1m for 5s",
    "reboot NAME for 20s",
    "skew NAME by -2h",
];

/// Ready-made faults for the links that this scenario has.
fn presets(scenario: &Scenario) -> Vec<String> {
    let mut presets = Vec::new();
    let linked = scenario.fleets.iter().filter(|fleet| fleet.machine.connection.through.is_none());
    for fleet in linked.clone() {
        let (name, machine) = (&fleet.name, &fleet.machine);
        let sends = machine.effects().iter().any(|effect| matches!(effect, Effect::Send(_)))
            || machine.replays().next().is_some();
        if machine.rules.iter().any(|rule| matches!(*rule.trigger, Trigger::Received { .. })) {
            presets.extend(["delay 2s", "drop every 5", "duplicate 50%"].map(|fault| format!("{fault} to {name}")));
        } else if sends {
            let faults = ["delay 2s", "delay 4s", "drop every 5", "corrupt every 7"];
            presets.extend(faults.map(|fault| format!("{fault} from {name}")));
        }
    }
    for name in scenario.services.iter().map(|service| &service.name) {
        presets.extend([format!("delay 2s to {name}"), format!("duplicate to {name}"), format!("restart {name}")]);
        presets.extend([format!("split to {name}"), format!("reset {name}"), format!("refuse {name} for 10s")]);
    }
    let kinds = linked.map(|fleet| &fleet.name).chain(scenario.services.iter().map(|service| &service.name));
    presets.extend(kinds.clone().map(|name| format!("disconnect {name} for 10s")));
    let anywhere = ["delay 300ms jitter 200ms", "drop 10%", "reorder 20% within 2s", "restart broker for 5s"];
    presets.extend(anywhere.map(String::from));
    presets.extend(["drop 5% in bursts of 10", "restart broker for 5s keeping sessions"].map(String::from));
    for name in kinds {
        presets.extend(ON_A_CONNECTION.map(|fault| fault.replace("NAME", name)));
    }
    presets
}
