//! The mistakes that can be made in Python or JavaScript, found in its syntax tree.

use rustc_hash::FxHashSet;
use tree_sitter::{Node, Parser};

use super::Change;
use crate::lang::MutationOperator::{self, *};
use crate::lang::{Span, one_line, shorten};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    JavaScript,
    /// The body of a function node, which sends what it returns.
    NodeRed,
}

/// A source's mistakes, and the first line that could not be parsed, if there is one.
pub(super) struct Parsed {
    pub(super) changes: Vec<Change>,
    pub(super) unparsed_line: Option<usize>,
}

/// No change to these does what a slip in a program does.
const SKIPPED: [&str; 9] = [
    "comment",
    "type",
    "import_statement",
    "import_from_statement",
    "future_import_statement",
    "raise_statement",
    "throw_statement",
    "assert_statement",
    "ERROR",
];
const BODIES: [&str; 3] = ["block", "statement_block", "class_body"];
/// A change to what has these words could point the program at some other broker or server.
const ADDRESS_WORDS: [&str; 9] = ["environ", "getenv", "env", "host", "hostname", "port", "url", "uri", "broker"];
const LOGGERS: [&str; 6] = ["print", "console", "log", "logger", "logging", "warnings"];
const NODE_RED_LOGGERS: [&str; 6] = ["node.log", "node.warn", "node.error", "node.debug", "node.trace", "node.status"];

struct Walk<'s> {
    source: &'s str,
    language: Language,
    /// Each Python name that has been assigned, with the scope that it is in.
    assigned: FxHashSet<(usize, &'s str)>,
    changes: Vec<Change>,
}

/// Where a node stands.
#[derive(Clone, Copy)]
struct Within<'t> {
    statement: Node<'t>,
    /// The innermost function or class, or else the whole file.
    scope: Node<'t>,
    /// Whether its statement or its condition is left alone.
    is_spared: bool,
}

pub(super) fn parse(source: &str, language: Language) -> Parsed {
    let grammar =
        if language == Language::Python { tree_sitter_python::LANGUAGE } else { tree_sitter_javascript::LANGUAGE };
    let mut parser = Parser::new();
    let Some(tree) = parser.set_language(&grammar.into()).ok().and_then(|()| parser.parse(source, None)) else {
        return Parsed { changes: Vec::new(), unparsed_line: Some(1) };
    };
    let mut walk = Walk { source, language, assigned: FxHashSet::default(), changes: Vec::new() };
    let (root, mut unparsed_line) = (tree.root_node(), None);
    // With a stack of its own, since a source may nest to any depth.
    let mut waiting = vec![(root, Within { statement: root, scope: root, is_spared: false })];
    while let Some((node, within)) = waiting.pop() {
        if node.is_error() || node.is_missing() {
            unparsed_line.get_or_insert(node.start_position().row + 1);
        }
        if SKIPPED.contains(&node.kind()) {
            continue;
        }
        let within = walk.enter(node, within);
        if !within.is_spared {
            walk.mutate(node, within);
        }
        let children: Vec<Node> = node.children(&mut node.walk()).collect();
        waiting.extend(children.into_iter().rev().map(|child| (child, within)));
    }
    Parsed { changes: walk.changes, unparsed_line }
}

/// Those of an identifier such as `brokerUrl` or `MQTT_HOST`, in lower case.
fn words(text: &str) -> impl Iterator<Item = String> {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
    }
    Vec::from_iter(spaced.split_whitespace().map(str::to_lowercase)).into_iter()
}

fn is_field<'t>(node: Node<'t>, fields: &[&str]) -> bool {
    node.parent().is_some_and(|parent| fields.iter().any(|field| parent.child_by_field_name(field) == Some(node)))
}

/// Whether it decides which way an `if`, a loop or a conditional expression goes.
fn is_condition(node: Node) -> bool {
    match node.parent() {
        _ if !node.is_named() || node.kind() == "empty_statement" => false,
        Some(parent) if parent.kind() == "conditional_expression" => {
            parent.named_children(&mut parent.walk()).filter(|part| !part.is_extra()).nth(1) == Some(node)
        }
        Some(parent) if parent.kind() == "if_clause" => !node.is_extra(),
        _ => is_field(node, &["condition"]),
    }
}

/// As much of what stands around a constant as tells a reader which one it is.
fn setting_of(constant: Node) -> Node {
    const MOST_BYTES: usize = 60;
    let is_short = |around: &Node| around.byte_range().len() <= MOST_BYTES && !around.kind().ends_with("statement");
    match constant.parent().filter(is_short) {
        Some(list) if list.kind().starts_with("argument") => list.parent().filter(is_short).unwrap_or(constant),
        parent => parent.unwrap_or(constant),
    }
}

fn other_operators(old: &str) -> &'static [(MutationOperator, &'static str)] {
    match old {
        "<" => &[(Relational, "<="), (InvertComparison, ">=")],
        "<=" => &[(Relational, "<"), (InvertComparison, ">")],
        ">" => &[(Relational, ">="), (InvertComparison, "<=")],
        ">=" => &[(Relational, ">"), (InvertComparison, "<")],
        "==" => &[(InvertComparison, "!=")],
        "!=" => &[(InvertComparison, "==")],
        "===" => &[(InvertComparison, "!==")],
        "!==" => &[(InvertComparison, "===")],
        "is" => &[(InvertComparison, "is not")],
        "is not" => &[(InvertComparison, "is")],
        "not in" => &[(InvertComparison, "in")],
        "and" => &[(Logical, "or")],
        "or" => &[(Logical, "and")],
        "&&" => &[(Logical, "||")],
        "||" | "??" => &[(Logical, "&&")],
        "+" => &[(Arithmetic, "-")],
        "-" => &[(Arithmetic, "+")],
        "*" => &[(Arithmetic, "/")],
        "/" | "//" | "%" => &[(Arithmetic, "*")],
        "+=" => &[(Arithmetic, "-=")],
        "-=" => &[(Arithmetic, "+=")],
        "*=" => &[(Arithmetic, "/=")],
        "/=" => &[(Arithmetic, "*=")],
        "++" => &[(Arithmetic, "--")],
        "--" => &[(Arithmetic, "++")],
        _ => &[],
    }
}

/// The number one above or below, as it may stand wherever `text` does.
pub(super) fn next_number(text: &str, step: i8) -> Option<String> {
    let decimals = text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"-._".contains(&byte));
    match text.replace('_', "") {
        digits if is_plain && decimals == 0 => Some(digits.parse::<i128>().ok()?.checked_add(step.into())?.to_string()),
        digits if is_plain => Some(format!("{:.decimals$}", digits.parse::<f64>().ok()? + f64::from(step))),
        _ => None,
    }
}

impl<'s> Walk<'s> {
    fn text(&self, node: Node) -> &'s str {
        &self.source[node.byte_range()]
    }

    /// Its text up to its first body, such as that of a callback.
    fn head(&self, node: Node) -> &'s str {
        let mut waiting = vec![node];
        while let Some(part) = waiting.pop() {
            if BODIES.contains(&part.kind()) {
                return &self.source[node.start_byte()..part.start_byte()];
            }
            let children: Vec<Node> = part.named_children(&mut part.walk()).collect();
            waiting.extend(children.into_iter().rev());
        }
        self.text(node)
    }

    fn enter<'t>(&self, node: Node<'t>, within: Within<'t>) -> Within<'t> {
        let kind = node.kind();
        let is_statement =
            kind.ends_with("_statement") || kind.ends_with("_declaration") || kind.ends_with("_definition");
        let is_scope = kind.contains("function") || kind.starts_with("class_d") || kind == "method_definition";
        let scope = if is_scope && node.is_named() { node } else { within.scope };
        match () {
            _ if BODIES.contains(&kind) => Within { is_spared: false, ..within },
            _ if is_statement || kind == "elif_clause" => {
                Within { statement: node, scope, is_spared: self.is_spared(node) }
            }
            _ => Within { scope, ..within },
        }
    }

    /// Whether a statement only logs, documents, loads a module, or says where to connect.
    fn is_spared(&self, statement: Node) -> bool {
        let head = self.head(statement);
        let (callee, _) = head.split_once('(').unwrap_or_default();
        let is_call = !callee.contains([' ', '=']);
        let logs = is_call
            && (callee.split('.').flat_map(words).any(|word| LOGGERS.contains(&word.as_str()))
                || NODE_RED_LOGGERS.contains(&callee));
        let is_text = statement.named_child_count() == 1
            && statement.kind() == "expression_statement"
            && statement.named_child(0).is_some_and(|only| only.kind() == "string");
        let connects = ["connect(", "connect_async(", "connectAsync(", "://", "require(", "__name__"]
            .iter()
            .any(|sign| head.replace("disconnect", "").contains(sign));
        logs || is_text || connects || words(head).any(|word| ADDRESS_WORDS.contains(&word.as_str()))
    }

    fn mutate(&mut self, node: Node, within: Within) {
        if is_condition(node) {
            self.force(node, within);
        }
        let is_python = self.language == Language::Python;
        match node.kind() {
            "comparison_operator"
            | "boolean_operator"
            | "binary_operator"
            | "augmented_assignment"
            | "binary_expression"
            | "augmented_assignment_expression"
            | "update_expression" => self.swap_operators(node, within),
            "not_operator" | "unary_operator" | "unary_expression" => {
                let (sign, operand) = (node.child(0).map(|sign| sign.kind()), node.child_by_field_name("argument"));
                if let (Some("not" | "!" | "-"), Some(operand)) = (sign, operand) {
                    self.replace(Negation, node, node, self.text(operand).into(), within);
                }
            }
            "true" | "false" if !is_condition(node) && node.is_named() => {
                let opposite = self.flag(node.kind() == "false");
                self.replace(WrongConstant, setting_of(node), node, opposite.into(), within);
            }
            "integer" | "float" | "number" if node.is_named() => {
                for (operator, step) in [(IncrementConstant, 1), (DecrementConstant, -1)] {
                    if let Some(next) = next_number(self.text(node), step) {
                        let next = if next.starts_with('-') { format!("({next})") } else { next };
                        self.replace(operator, setting_of(node), node, next, within);
                    }
                }
            }
            "string" | "template_string" if node.is_named() => self.misspell(node, within),
            "expression_statement" => self.remove(node, if is_python { "pass" } else { ";" }, within),
            "return_statement" if self.language == Language::NodeRed && within.scope.parent().is_none() => {
                if let Some(sent) = node.named_child(0).filter(|sent| !["null", "undefined"].contains(&sent.kind())) {
                    self.replace(RemoveSend, sent, sent, "null".into(), within);
                }
            }
            _ => {}
        }
    }

    fn flag(&self, value: bool) -> &'static str {
        [["false", "true"], ["False", "True"]][usize::from(self.language == Language::Python)][usize::from(value)]
    }

    fn force(&mut self, condition: Node, within: Within) {
        let has_brackets = condition.kind() == "parenthesized_expression" && self.language != Language::Python;
        let condition = if has_brackets { condition.named_child(0).unwrap_or(condition) } else { condition };
        let is_loop = ["while_statement", "for_statement", "do_statement"].contains(&within.statement.kind());
        for (operator, value) in [(GuardTrue, true), (GuardFalse, false)] {
            let is_idle = is_loop && value || ["true", "false"].contains(&condition.kind());
            if !is_idle {
                self.replace(operator, condition, condition, self.flag(value).into(), within);
            }
        }
    }

    fn swap_operators(&mut self, node: Node, within: Within) {
        let parts: Vec<Node> = node.children(&mut node.walk()).collect();
        let has_text = parts.iter().any(|part| part.is_named() && part.kind().ends_with("string"));
        for &token in parts.iter().filter(|part| !part.is_named()) {
            let others = match token.kind() {
                "in" if self.language == Language::Python => &[(InvertComparison, "not in")],
                old => other_operators(old),
            };
            for &(operator, new) in others.iter().filter(|(operator, _)| !(has_text && *operator == Arithmetic)) {
                self.replace(operator, node, token, new.into(), within);
            }
        }
    }

    /// Puts a letter at the start of a text. One that names a field is left, since the program would only stop.
    fn misspell(&mut self, node: Node, within: Within) {
        let [Some(open), Some(first)] = [node.child(0), node.child(1)] else { return };
        if node.child_count() < 3 || is_field(node, &["key", "subscript", "index"]) {
            return;
        }
        let new = format!("{}x{}", self.text(open), &self.source[first.start_byte()..node.end_byte()]);
        let is_topic = self.text(node).trim_matches(['"', '\'', '/']).contains('/');
        self.replace(if is_topic { WrongTopic } else { WrongConstant }, setting_of(node), node, new, within);
    }

    fn remove(&mut self, statement: Node, nothing: &str, within: Within) {
        let Some(mut effect) = statement.named_child(0) else { return };
        if effect.kind().starts_with("await") {
            effect = effect.named_child(0).unwrap_or(effect);
        }
        let operator = match effect.kind() {
            "call" | "call_expression" => {
                let callee = effect.child_by_field_name("function").map_or("", |callee| self.text(callee));
                let name = callee.rsplit('.').next().unwrap_or_default();
                if words(name).any(|word| word == "publish" || word == "send") { RemoveSend } else { RemoveCall }
            }
            "yield" | "yield_expression" => RemoveCall,
            "assignment" if self.is_definition(effect, within) => return,
            kind if kind.contains("assignment") || kind == "update_expression" => RemoveAssignment,
            _ => return,
        };
        let description = format!("`{}` is removed", brief(self.text(statement)));
        self.add(operator, statement, nothing.into(), description, within);
    }

    /// Whether it is the first to give a Python name a value, so that without it the program would only stop.
    fn is_definition(&mut self, assignment: Node, within: Within) -> bool {
        let Some(left) = assignment.child_by_field_name("left") else { return true };
        let targets: Vec<Node> = if left.kind().ends_with("pattern") || left.kind() == "pattern_list" {
            left.named_children(&mut left.walk()).collect()
        } else {
            vec![left]
        };
        let is_global = |name: &str| {
            self.text(within.scope).lines().any(|line| {
                let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
                matches!(words.next(), Some("global" | "nonlocal")) && words.any(|word| word == name)
            })
        };
        let names = targets.iter().filter(|target| target.kind() == "identifier").map(|target| self.text(*target));
        let is_inner = within.scope.parent().is_some();
        let own: Vec<&str> = names.filter(|name| !(is_inner && is_global(name))).collect();
        own.into_iter().filter(|name| self.assigned.insert((within.scope.id(), name))).count() > 0
    }

    /// `part` is what changes, and `whole` is what the description shows.
    fn replace(&mut self, operator: MutationOperator, whole: Node, part: Node, new: String, within: Within) {
        let (before, after) =
            (&self.source[whole.start_byte()..part.start_byte()], &self.source[part.end_byte()..whole.end_byte()]);
        let description = match (self.text(whole), [before, &new, after].concat()) {
            (old, changed) if brief(old) != brief(&changed) => {
                format!("`{}` becomes `{}`", brief(old), brief(&changed))
            }
            (old, _) => format!("`{}` becomes `{new}` in `{}`", self.text(part), brief(old)),
        };
        self.add(operator, part, new, description, within);
    }

    fn add(
        &mut self,
        operator: MutationOperator,
        part: Node,
        replacement: String,
        description: String,
        within: Within,
    ) {
        let scope = within.scope.child_by_field_name("name").map_or("", |name| self.text(name));
        let statement = self.text(within.statement).lines().next().unwrap_or_default();
        let (span, context) =
            (Span::new(part.start_byte(), part.end_byte()), format!("{scope}\n{}", shorten(statement, 200)));
        self.changes.push(Change { operator, span, replacement, description, context, excerpt: None });
    }
}

fn brief(code: &str) -> String {
    const MOST_LETTERS: usize = 70;
    shorten(&one_line(&shorten(code, 10 * MOST_LETTERS)), MOST_LETTERS).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mutant's whole source.
    fn mutants(source: &str, language: Language) -> Vec<String> {
        let Parsed { changes, unparsed_line } = parse(source, language);
        assert_eq!(unparsed_line, None);
        let all: Vec<String> = changes.iter().map(|change| change.applied_to(source)).collect();
        for mutant in &all {
            assert_eq!(parse(mutant, language).unparsed_line, None, "{mutant}");
        }
        all
    }

    #[test]
    fn a_python_guard_is_forced_and_its_parts_are_changed() {
        let expected = [
            "if True: f()",
            "if False: f()",
            "if a > 0 or not b: f()",
            "if a >= 0 and not b: f()",
            "if a <= 0 and not b: f()",
            "if a > 1 and not b: f()",
            "if a > (-1) and not b: f()",
            "if a > 0 and b: f()",
            "if a > 0 and not b: pass",
        ];
        assert_eq!(mutants("if a > 0 and not b: f()", Language::Python), expected);
        assert_eq!(mutants("a not in b, c is d", Language::Python), ["a in b, c is d", "a not in b, c is not d"]);
    }

    #[test]
    fn comments_texts_that_are_no_values_logs_and_addresses_are_left_alone() {
        let python = "'a > 1'\nimport a  # b > 1\nPORT = 1883\nprint('a', 1 + 2)\nself.logger.info('a')\n\
            c.connect('localhost', 1883)\nx: Literal['a'] = os.environ.get('X', 'y')\nz = m['k']\n";
        assert_eq!(mutants(python, Language::Python), [""; 0]);
        let script = "'use strict';\nconst m = require('mqtt');\nconst brokerUrl = 'a';\nconsole.log(1); // 1 + 2\n";
        assert_eq!(mutants(script, Language::JavaScript), [""; 0]);
    }

    #[test]
    fn a_callback_is_mutated_even_where_it_is_given_to_a_connection() {
        let script = "m.connect(url).on('a', () => { n++; });";
        let expected = ["m.connect(url).on('a', () => { ; });", "m.connect(url).on('a', () => { n--; });"];
        assert_eq!(mutants(script, Language::JavaScript), expected);
    }

    #[test]
    fn an_assignment_is_removed_unless_it_defines_a_name() {
        let source = "n = a\ndef f():\n  global n\n  n = b\n  k = c\n  k = d\n  s.k = e\n";
        let removed: Vec<_> = parse(source, Language::Python).changes.into_iter().map(|own| own.description).collect();
        assert_eq!(removed, ["`n = b` is removed", "`k = d` is removed", "`s.k = e` is removed"]);
    }

    #[test]
    fn a_function_node_can_fail_to_send_what_it_returns() {
        assert_eq!(mutants("return {t: `é/${a}`};", Language::NodeRed), ["return null;", "return {t: `xé/${a}`};"]);
        assert_eq!(mutants("return msg;", Language::JavaScript), [""; 0]);
    }

    #[test]
    fn numbers_keep_their_decimals() {
        let next = |text| next_number(text, 1).unwrap_or_default();
        assert_eq!(["0.10", "1_000", "0x10", "-1"].map(next), ["1.10", "1001", "", "0"]);
    }

    #[test]
    fn the_first_line_that_cannot_be_parsed_is_named() {
        assert_eq!(parse("a = 1\nb = = 2\n", Language::Python).unparsed_line, Some(2));
    }
}
