//! The mistakes that can be made in a Node-RED flow: in its function nodes, and in the rules of its switch nodes.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::Change;
use super::syntax::{self, Language};
use crate::lang::MutationOperator::{
    self, DecrementConstant, GuardFalse, GuardTrue, IncrementConstant, InvertComparison, Relational, WrongConstant,
};
use crate::lang::{Patch, Span};

/// What is read of any node. The rest is borrowed from the file, so that its place there is known.
#[derive(Deserialize)]
struct FlowNode<'f> {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    name: Json,
    /// The tab that it is on.
    #[serde(default)]
    z: Json,
    /// A node is disabled by the one, and a tab by the other.
    #[serde(default)]
    d: Json,
    #[serde(default)]
    disabled: Json,
    #[serde(default)]
    property: Json,
    #[serde(borrow)]
    func: Option<&'f RawValue>,
    #[serde(borrow)]
    initialize: Option<&'f RawValue>,
    #[serde(borrow)]
    rules: Option<&'f RawValue>,
}

/// `source` is a flows file.
pub(super) fn changes(source: &str) -> serde_json::Result<Vec<Change>> {
    let nodes: Vec<FlowNode> = serde_json::from_str(source.trim_start_matches('\u{feff}'))?;
    let is_on = |node: &&FlowNode| node.d != true && !nodes.iter().any(|tab| tab.disabled == true && node.z == tab.id);
    let mut changes = Vec::new();
    for node in nodes.iter().filter(is_on) {
        let mut own = Vec::new();
        if node.kind == "function" {
            for code in [node.func, node.initialize].into_iter().flatten() {
                own.extend(in_function(source, code)?);
            }
        } else if let ("switch", Some(rules)) = (node.kind.as_str(), node.rules) {
            for rule in serde_json::from_str::<Vec<&RawValue>>(rules.get())? {
                own.extend(in_rule(source, rule, node.property.as_str().unwrap_or("it"))?);
            }
        }
        let name = node.name.as_str().filter(|name| !name.is_empty()).unwrap_or(&node.id);
        for change in own {
            let (description, context) =
                (format!("{name}: {}", change.description), format!("{}\n{}", node.id, change.context));
            changes.push(Change { description, context, ..change });
        }
    }
    Ok(changes)
}

fn span_of(source: &str, part: &RawValue) -> Span {
    let start = part.get().as_ptr() as usize - source.as_ptr() as usize;
    Span::new(start, start + part.get().len())
}

/// The code is one line of the file, so each change has an excerpt that shows it by its own lines.
fn in_function(source: &str, written: &RawValue) -> serde_json::Result<Vec<Change>> {
    let (code, start): (String, _) = (serde_json::from_str(written.get())?, span_of(source, written).start);
    let in_file = |change: Change| {
        let excerpt =
            Patch { file: "", source: &code, span: change.span, replacement: change.replacement.clone() }.diff();
        let (span, replacement) = super::difference(written.get(), &Json::from(change.applied_to(&code)).to_string());
        Change { span: Span::new(start + span.start, start + span.end), replacement, excerpt: Some(excerpt), ..change }
    };
    Ok(syntax::parse(&code, Language::NodeRed).changes.into_iter().map(in_file).collect())
}

fn other_tests(old: &str) -> &'static [(MutationOperator, &'static str)] {
    match old {
        "lt" => &[(Relational, "lte"), (InvertComparison, "gte")],
        "lte" => &[(Relational, "lt"), (InvertComparison, "gt")],
        "gt" => &[(Relational, "gte"), (InvertComparison, "lte")],
        "gte" => &[(Relational, "gt"), (InvertComparison, "lt")],
        "eq" => &[(InvertComparison, "neq")],
        "neq" => &[(InvertComparison, "eq")],
        "true" => &[(InvertComparison, "false")],
        "false" => &[(InvertComparison, "true")],
        "null" => &[(InvertComparison, "nnull")],
        "nnull" => &[(InvertComparison, "null")],
        "empty" => &[(InvertComparison, "nempty")],
        "nempty" => &[(InvertComparison, "empty")],
        _ => &[],
    }
}

/// As the editor shows it, such as `> 30`.
fn spell(rule: &Json) -> String {
    let signs =
        [("lt", "<"), ("lte", "<="), ("gt", ">"), ("gte", ">="), ("eq", "=="), ("neq", "!="), ("btwn", "between")];
    let test = rule["t"].as_str().unwrap_or_default();
    let test = signs.iter().find(|(name, _)| *name == test).map_or(test, |(_, sign)| sign);
    let values = ["v", "v2"].iter().filter_map(|key| rule.get(key)).map(plain);
    [test.to_owned()].into_iter().chain(values).collect::<Vec<_>>().join(" ")
}

fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn in_rule(source: &str, written: &RawValue, property: &str) -> serde_json::Result<Vec<Change>> {
    let rule = Json::Object(serde_json::from_str(written.get())?);
    let with = |key: &str, value: &str| {
        let mut changed = rule.clone();
        changed[key] = value.into();
        changed
    };
    let tests = other_tests(rule["t"].as_str().unwrap_or_default());
    let mut variants: Vec<_> = tests.iter().map(|(operator, test)| (*operator, with("t", test))).collect();
    for (key, kind) in [("v", "vt"), ("v2", "v2t")] {
        if !matches!(rule[kind].as_str(), Some("num" | "str") | None) {
            continue;
        }
        let Some(value) = rule.get(key).map(plain) else { continue };
        // A number that is typed as text is still compared as a number.
        match [1, -1].map(|step| syntax::next_number(&value, step)) {
            [Some(above), Some(below)] => {
                variants.extend([(IncrementConstant, with(key, &above)), (DecrementConstant, with(key, &below))])
            }
            _ if rule["t"] == "istype" => {}
            _ => variants.push((WrongConstant, with(key, &format!("x{value}")))),
        }
    }
    let forced = |value: bool| json!({"t": "jsonata_exp", "v": value.to_string(), "vt": "jsonata"});
    variants.extend([(GuardTrue, forced(true)), (GuardFalse, forced(false))]);
    let change = |(operator, changed): (MutationOperator, Json)| {
        let old = format!("{property} {}", spell(&rule));
        let new = if matches!(operator, GuardTrue | GuardFalse) {
            plain(&changed["v"])
        } else {
            format!("{property} {}", spell(&changed))
        };
        let (span, description) = (span_of(source, written), format!("`{old}` becomes `{new}`"));
        let excerpt =
            Patch { file: "", source: &format!("{old}\n"), span: Span::new(0, old.len()), replacement: new }.diff();
        Change {
            operator,
            span,
            replacement: changed.to_string(),
            description,
            context: String::new(),
            excerpt: Some(excerpt),
        }
    };
    Ok(variants.into_iter().map(change).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutants(flows: &str) -> Vec<(String, Json)> {
        let mutant =
            |change: Change| (change.description.clone(), serde_json::from_str(&change.applied_to(flows)).unwrap());
        changes(flows).unwrap().into_iter().map(mutant).collect()
    }

    #[test]
    fn a_function_is_changed_through_its_escapes() {
        let all = mutants(r#"[{"id": "f", "type": "function", "func": "// \u00e9 \"\n\nreturn a ? \"b\" : null;"}]"#);
        let codes: Vec<_> =
            all.iter().map(|(_, flows)| flows[0]["func"].as_str().unwrap().replace("// é \"\n\n", "")).collect();
        let expected = [
            "return null;",
            "return true ? \"b\" : null;",
            "return false ? \"b\" : null;",
            "return a ? \"xb\" : null;",
        ];
        assert_eq!(codes, expected);
    }

    #[test]
    fn each_rule_of_a_switch_is_shifted_inverted_and_forced() {
        let all = mutants(
            r#"[{"id": "s", "type": "switch", "name": "hot", "property": "c", "rules": [{"t": "gt", "v": "30", "vt": "num"}]}]"#,
        );
        let changed: Vec<_> =
            all.iter().map(|(words, _)| words.strip_prefix("hot: `c > 30` becomes ").unwrap()).collect();
        assert_eq!(changed, ["`c >= 30`", "`c <= 30`", "`c > 31`", "`c > 29`", "`true`", "`false`"]);
        assert_eq!(all[2].1[0]["rules"], json!([{"t": "gt", "v": "31", "vt": "num"}]));
    }

    #[test]
    fn what_is_disabled_is_left_alone() {
        let flows = r#"[{"id": "t", "type": "tab", "disabled": true}, {"id": "a", "type": "function", "z": "t", "func": "return 1"},
            {"id": "b", "type": "function", "d": true, "func": "return 1"}]"#;
        assert_eq!(mutants(flows), []);
    }
}
