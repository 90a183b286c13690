//! The part of JavaScript that GraphWalker guards and actions may use, respelt as our own expressions.

use crate::lang::{Diagnostic, Node, Result, Value};

/// Longest first.
const SYMBOLS: &str = "=== !== == != <= >= && || ++ -- += -= *= ! = < > + - * / % ( )";

fn our_spelling(symbol: &str) -> &str {
    match symbol {
        "===" => "==",
        "!==" => "!=",
        "&&" => "and",
        "||" => "or",
        "!" => "not",
        same => same,
    }
}

fn beyond(node: &Node, what: &str) -> Diagnostic {
    let help = "use variables, numbers, strings, true, false, + - * / %, comparisons, ! && ||, and = += -= *= ++ --";
    node.place.error(format!("`{what}` is beyond the JavaScript that mqrig reads")).help(help)
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !matches!(word, "and" | "or" | "not")
}

/// The words of each statement.
fn statements(node: &Node) -> Result<Vec<Vec<String>>> {
    let text = node.text()?;
    let (mut statements, mut words, mut rest) = (Vec::new(), Vec::<String>::new(), text.trim());
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len());
        let (length, word) = match (first, SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol))) {
            (';', _) => {
                statements.push(std::mem::take(&mut words));
                rest = rest[1..].trim_start();
                continue;
            }
            ('(', _) if words.last().is_some_and(|word| is_name(word)) => {
                return Err(beyond(node, &format!("{}(...)", words[words.len() - 1])));
            }
            (_, Some(symbol)) => (symbol.len(), our_spelling(symbol).to_owned()),
            ('"' | '\'', _) => {
                let length = rest[1..].find(first).ok_or_else(|| beyond(node, rest))? + 2;
                (length, rest[..length].to_owned())
            }
            ('0'..='9', _) if rest[..run].parse::<f64>().is_ok() => (run, rest[..run].to_owned()),
            _ => {
                let word = rest[..run].replacen("global.", "global_", 1);
                if !is_name(&word) || word.contains('.') {
                    return Err(beyond(node, &rest[..run.max(first.len_utf8())]));
                }
                (run, word)
            }
        };
        words.push(word);
        rest = rest[length..].trim_start();
    }
    statements.push(words);
    statements.retain(|words| !words.is_empty());
    Ok(statements)
}

fn expression(node: &Node, words: &[String]) -> Result<Node> {
    match words.iter().find(|word| matches!(word.as_str(), "=" | "+=" | "-=" | "*=" | "++" | "--")) {
        Some(assignment) => Err(beyond(node, assignment).context("within an expression")),
        None => Ok(Node::scalar(&node.place, Value::text(words.join(" ")))),
    }
}

/// `None` for a guard that is blank.
pub(super) fn guard(node: &Node) -> Result<Option<Node>> {
    match &statements(node)?[..] {
        [] => Ok(None),
        [words] => expression(node, words).map(Some),
        _ => Err(beyond(node, ";").context("within a guard")),
    }
}

/// Each variable that an action sets, with its new value.
pub(super) fn assignments(node: &Node) -> Result<Vec<(String, Node)>> {
    let assignment = |words: &Vec<String>| {
        let spelt: Vec<&str> = words.iter().map(String::as_str).collect();
        let (name, value) = match spelt[..] {
            ["var" | "let" | "const", name, "=", _, ..] => (name, words[3..].to_vec()),
            [name, "=", _, ..] => (name, words[2..].to_vec()),
            [name, step @ ("++" | "--")] | [step @ ("++" | "--"), name] => {
                (name, vec![format!("{name} {} 1", &step[..1])])
            }
            [name, change @ ("+=" | "-=" | "*="), _, ..] => {
                (name, [&[format!("{name} {} (", &change[..1])], &words[2..], &[")".into()]].concat())
            }
            _ => ("", Vec::new()),
        };
        if !is_name(name) {
            return Err(beyond(node, &words.join(" ")));
        }
        Ok((name.to_owned(), expression(node, &value)?))
    };
    statements(node)?.iter().map(assignment).collect()
}
