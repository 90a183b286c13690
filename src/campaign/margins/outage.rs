//! The longest that a client can be cut off, whenever that begins, before each judge fails.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{MarginSearch, bisect, with_failed};
use crate::campaign::FailureSource;
use crate::lang::{Duration, Result, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};

/// How many beginnings each length is tried with. They are spread evenly over the run.
pub(crate) const STARTS: u64 = 12;
/// In milliseconds. Lengths are multiples of the largest that goes into the longest forty times.
const STEPS: [u64; 8] = [1, 10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000];

/// The outages that one kind of client can have.
pub(crate) struct ClientOutages {
    pub(crate) client: String,
    pub(crate) judges: Vec<OutageMargin>,
    pub(super) executions: u64,
}

/// What one judge tolerates of them.
pub(crate) struct OutageMargin {
    pub(crate) judge: FailureSource,
    /// The longest that it tolerated, and one a step longer that it did not. `None` if it never failed.
    pub(crate) limit: Option<(Duration, Fault)>,
}

/// Each fault that was tried for one length, with the judges that it failed.
type Failures = Vec<(Fault, Vec<FailureSource>)>;

pub(super) fn outage(client: &str, length: Duration) -> Fault {
    Fault::of(FaultType::Disconnect, length, End::Sent, client)
}

impl MarginSearch<'_> {
    fn cut_off(&self, client: &str, length: Duration, run: Duration) -> Result<Failures> {
        let try_from = |number: u64| {
            let start = Time::from_micros(run.micros() / STARTS * number / 1000 * 1000);
            let fault = outage(client, length).at(start);
            let (failed, _) = self.run(&fault, self.seeds[0])?;
            Ok((fault, failed))
        };
        let tried: Vec<Result<_>> = (0..STARTS).into_par_iter().map(try_from).collect();
        tried.into_iter().collect()
    }

    /// By bisection, in a run that is usually `run` long.
    pub(super) fn outages(
        &self,
        client: &str,
        longest: Duration,
        run: Duration,
        judges: &[FailureSource],
    ) -> Result<ClientOutages> {
        let steps = STEPS.into_iter().map(|millis| Duration::from_micros(1000 * millis));
        let step = steps.filter(|step| step.times(40) <= longest).fold(self.step, Duration::max);
        let most = longest.micros().div_ceil(step.micros());
        let mut tried = IndexMap::from([(most, self.cut_off(client, longest, run)?)]);
        let judges = with_failed(judges, tried[&most].iter().flat_map(|(_, failed)| failed));
        let mut margins = Vec::new();
        for judge in judges {
            let culprit = |failures: &Failures| {
                failures.iter().find(|(_, failed)| failed.contains(&judge)).map(|(fault, _)| fault.clone())
            };
            let mut limit = None;
            if culprit(&tried[&most]).is_some() {
                let passing = bisect(0, most, |middle| {
                    if !tried.contains_key(&middle) {
                        tried.insert(middle, self.cut_off(client, step.times(middle), run)?);
                    }
                    Ok(culprit(&tried[&middle]).is_some())
                })?;
                limit = culprit(&tried[&(passing + 1)]).map(|fault| (step.times(passing), fault));
            }
            margins.push(OutageMargin { judge, limit });
        }
        Ok(ClientOutages { client: client.into(), judges: margins, executions: STARTS * tried.len() as u64 })
    }
}
