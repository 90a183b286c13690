//! Follows one way through a test's `pick:` and `repeat:` steps.

use indexmap::IndexMap;
use serde::Deserialize;
use smol_str::SmolStr;

use super::members;
use crate::judge::TestLine;
use crate::lang::{Content, Either, Env, Named, Node, Result, Scope, Template, Value};

const MOST_STEPS: usize = 100_000;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Pick")]
pub(in crate::scenario) struct PickText {
    pick: Node,
    from: Node,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Repeat")]
pub(in crate::scenario) struct RepeatText {
    repeat: Node,
    #[serde(rename = "as")]
    name: Option<Node>,
    #[schemars(with = "Vec<AnyStep>")]
    steps: Vec<Node>,
}

/// Every step that the schema allows.
pub(in crate::scenario) type AnyStep = Either<crate::judge::StepForm, Either<PickText, RepeatText>>;

/// Turns tests into plain steps, for one case's picks.
pub(in crate::scenario) struct Unfolding<'p> {
    /// Past these, it takes the first way.
    picks: &'p [usize],
    /// At each choice so far, the way that it took and how many there are.
    pub(super) digits: Vec<(usize, usize)>,
    pub(super) choices: Vec<(SmolStr, Value)>,
    lines: Vec<TestLine>,
    work: usize,
}

fn items(node: Option<&Node>) -> &[Node] {
    if let Some(Content::List(items)) = node.map(|node| &node.content) { items } else { &[] }
}

/// The name of every choice in `steps`, and whether one case can make it more than once.
pub(super) fn names(steps: &[Node], is_repeated: bool, found: &mut IndexMap<SmolStr, bool>) {
    for step in steps {
        let counter = step.get("repeat").filter(|count| !matches!(count.content, Content::Scalar(Value::Int(_))));
        let name = step.get("pick").or(step.get("as")).and_then(|name| name.text().ok());
        if let Some(name) = name.or(counter.map(|_| "times".into())) {
            found.entry(name).and_modify(|is_many| *is_many = true).or_insert(is_repeated);
        }
        names(items(step.get("steps")), true, found);
        if let Some(Content::Map(ways)) = step.get("from").map(|from| &from.content) {
            for (_, steps) in ways.iter() {
                names(items(Some(steps)), is_repeated, found);
            }
        }
    }
}

impl<'p> Unfolding<'p> {
    pub(in crate::scenario) fn new(picks: &'p [usize]) -> Self {
        Self { picks, digits: Vec::new(), choices: Vec::new(), lines: Vec::new(), work: 0 }
    }

    /// Tests are given in the order written, since each uses up its picks.
    pub(in crate::scenario) fn test(&mut self, steps: &[Node], scope: &Scope) -> Result<Vec<TestLine>> {
        self.work = 0;
        self.follow(steps, scope, &mut scope.clone())?;
        Ok(std::mem::take(&mut self.lines))
    }

    fn way(&mut self, of: usize) -> usize {
        let way = self.picks.get(self.digits.len()).copied().unwrap_or(0);
        self.digits.push((way, of));
        way
    }

    fn fix(&mut self, name: &Node, value: Value, outer: &Scope, scope: &mut Scope) -> Result<()> {
        let word = name.text()?;
        outer.check_name(&word, &name.place)?;
        scope.fix(word.clone(), value.clone());
        self.choices.push((word.clone(), value.clone()));
        self.lines.push(TestLine::Picked(word, value));
        Ok(())
    }

    fn value(&mut self, set: &Node, scope: &Scope) -> Result<Value> {
        let members = members(set, scope)?;
        Ok(Template::initial(&members[self.way(members.len())], scope)?.eval(&mut Env::default())?)
    }

    fn spend(&mut self, step: &Node) -> Result<()> {
        self.work += 1;
        if self.work > MOST_STEPS {
            let error = step.place.error(format!("this test unfolds into more than {MOST_STEPS} steps"));
            return Err(error.help("repeat less"));
        }
        Ok(())
    }

    /// `outer` is without what has been picked, which may be picked again.
    fn follow(&mut self, steps: &[Node], outer: &Scope, scope: &mut Scope) -> Result<()> {
        for step in steps {
            if step.get("pick").is_some() {
                self.spend(step)?;
                self.pick(&step.read()?, outer, scope)?;
            } else if step.get("repeat").is_some() {
                self.repeat(&step.read()?, outer, scope)?;
            } else {
                self.spend(step)?;
                self.lines.push(TestLine::Step(step.clone()));
            }
        }
        Ok(())
    }

    fn pick(&mut self, text: &PickText, outer: &Scope, scope: &mut Scope) -> Result<()> {
        if !matches!(&text.from.content, Content::Map(ways) if !ways.is_empty()) {
            let value = self.value(&text.from, scope)?;
            return self.fix(&text.pick, value, outer, scope);
        }
        let Named::<Vec<Node>>(ways) = text.from.read()?;
        let (name, steps) = &ways[self.way(ways.len())];
        self.fix(&text.pick, Value::Text(name.value.clone()), outer, scope)?;
        self.follow(steps, outer, scope)
    }

    fn repeat(&mut self, text: &RepeatText, outer: &Scope, scope: &mut Scope) -> Result<()> {
        let place = &text.repeat.place;
        let count = match scope.constant(&text.repeat)? {
            count @ Value::Int(_) => count,
            _ => {
                let count = self.value(&text.repeat, scope)?;
                let name = text.name.clone().unwrap_or_else(|| Node::scalar(place, Value::text("times")));
                self.fix(&name, count.clone(), outer, scope)?;
                count
            }
        };
        let count = count.as_whole().filter(|count| *count >= 0);
        let count = count.ok_or_else(|| text.repeat.expected("a number of times, or a range such as `1..3`"))?;
        if text.steps.is_empty() {
            return Err(place.error("there are no `steps:` to repeat"));
        }
        for _ in 0..count {
            let before = self.work;
            self.follow(&text.steps, outer, scope)?;
            if self.work == before {
                self.spend(&text.repeat)?;
            }
        }
        Ok(())
    }
}
