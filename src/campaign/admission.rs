//! Decides how many runs with outside programs go on at once.
//!
//! A run on the rig's clock needs a core for as long as it lasts. One on the wall's needs a core while its services
//! start, and then mostly waits. Runs that would disturb each other take turns.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::scenario::Scenario;

/// The most runs on the wall's clock for each core.
pub(super) const RUNS_FOR_A_CORE: usize = 8;

#[derive(Default)]
pub(crate) struct Admission {
    load: Mutex<Load>,
    has_changed: Condvar,
}

#[derive(Default)]
struct Load {
    /// Zero if runs are not held back.
    cores: usize,
    computing: usize,
    on_wall: usize,
    /// It is halved whenever the rig falls behind, and grows again by one for each run in which it does not.
    most_on_wall: usize,
    admitted: u64,
    taken: Vec<Shared>,
}

/// Something that only one run can use at a time.
#[derive(Clone, Copy, PartialEq)]
enum Shared {
    Port(u16),
    /// A system that the rig does not start, and so cannot start a copy of.
    BackEnd,
}

/// One run's share of the machine, which it has until this is dropped.
pub(super) struct Pass<'a> {
    admission: &'a Admission,
    has_core: bool,
    is_on_wall: bool,
    /// Its place among those admitted, if no other was going on then.
    alone_as: Option<u64>,
    shared: Vec<Shared>,
}

fn shared_by(scenario: &Scenario) -> Vec<Shared> {
    let ports = scenario.services.iter().flat_map(|service| service.fixed_ports());
    let ports = ports.chain(scenario.gateway.port.filter(|port| *port != 0)).map(Shared::Port);
    let starts_all = !scenario.services.is_empty() && scenario.services.iter().all(|own| !own.command.is_empty());
    ports.chain((scenario.is_live() && !starts_all).then_some(Shared::BackEnd)).collect()
}

impl Admission {
    fn load(&self) -> MutexGuard<'_, Load> {
        self.load.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_cores(&self, cores: usize) {
        let mut load = self.load();
        (load.cores, load.most_on_wall) = (cores, cores * RUNS_FOR_A_CORE);
    }

    /// At least one.
    pub(super) fn cores(&self) -> usize {
        self.load().cores.max(1)
    }

    /// Waits for the run's turn. `None` if runs are not held back.
    pub(super) fn enter(&self, scenario: &Scenario, is_on_wall: bool) -> Option<Pass<'_>> {
        let load = self.load();
        if load.cores == 0 {
            return None;
        }
        let shared = shared_by(scenario);
        let must_wait = |load: &mut Load| {
            // One core is left for the programs whose answers are being timed.
            load.computing >= (load.cores - usize::from(load.on_wall > 0)).max(1)
                || is_on_wall && load.on_wall >= load.most_on_wall
                || shared.iter().any(|own| load.taken.contains(own))
        };
        let mut load = self.has_changed.wait_while(load, must_wait).unwrap_or_else(PoisonError::into_inner);
        load.admitted += 1;
        let alone_as = (load.computing + load.on_wall == 0).then_some(load.admitted);
        load.computing += 1;
        load.on_wall += usize::from(is_on_wall);
        load.taken.extend(&shared);
        Some(Pass { admission: self, has_core: true, is_on_wall, alone_as, shared })
    }
}

impl Pass<'_> {
    /// Its services are ready.
    pub(super) fn note_begun(&mut self) {
        if self.is_on_wall && std::mem::take(&mut self.has_core) {
            self.admission.load().computing -= 1;
            self.admission.has_changed.notify_all();
        }
    }

    /// Says whether the rig may have fallen behind because too much was going on, so that less now will be.
    pub(super) fn note_ended(&self, has_stalled: bool) -> bool {
        let mut load = self.admission.load();
        if !has_stalled {
            load.most_on_wall = (load.most_on_wall + 1).min(load.cores * RUNS_FOR_A_CORE);
        } else if self.alone_as != Some(load.admitted) {
            load.most_on_wall = (load.most_on_wall.min(load.on_wall) / 2).max(1);
            return true;
        }
        false
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let mut load = self.admission.load();
        load.computing -= usize::from(self.has_core);
        load.on_wall -= usize::from(self.is_on_wall);
        load.taken.retain(|taken| !self.shared.contains(taken));
        self.admission.has_changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_on_the_wall_outnumber_the_cores_until_the_rig_falls_behind() {
        let (admission, scenario) = (Admission::default(), Scenario { file: "s.yaml".into(), ..Scenario::default() });
        admission.set_cores(1);
        let begin = |_| {
            let mut pass = admission.enter(&scenario, true).unwrap();
            pass.note_begun();
            pass
        };
        let passes = Vec::from_iter((0..6).map(begin));
        assert!(passes[0].note_ended(true));
        assert_eq!(admission.load().most_on_wall, 3);
        assert!(!passes[1].note_ended(false));
        assert_eq!(admission.load().most_on_wall, 4);
        drop(passes);
        assert!(!begin(0).note_ended(true), "a run that was alone has nobody to blame");
    }
}
