//! A study as one page.

use serde_json::{Value as Json, json};

use super::{ScoreTable, remarks, summary};
use crate::judge::mutation::{Findings, Record};
use crate::lang::{Result, printable};

pub(crate) fn findings(findings: &Findings) -> Result<String> {
    let mutant = |mutant: &Record| {
        let killers = mutant.killed_by.iter().map(|(judge, name)| format!("{} “{}”", judge.word(), printable(name)));
        json!({
            "id": mutant.id,
            "description": printable(&mutant.description),
            "place": format!("{} {}", mutant.operator, mutant.place()),
            "diff": mutant.diff_lines().map(printable).collect::<Vec<_>>(),
            "why": mutant.why().map(printable),
            "killers": killers.collect::<Vec<_>>(),
        })
    };
    let section = |fate: &str| json!({"fate": fate, "mutants": findings.mutants.iter().filter(|mutant| mutant.fate() == fate).map(mutant).collect::<Json>()});
    let page = json!({
        "summary": summary(findings),
        "table": ScoreTable::of(findings),
        "remarks": remarks(findings),
        "sections": (["survived", "unknown", "marked", "equivalent", "crashed", "looped", "killed"].map(section)),
    });
    crate::report::html::page(include_str!("page.html"), page)
}
