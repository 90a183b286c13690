//! Parses the part of JavaScript that GraphWalker's guards and actions may use.

use tree_sitter::{Node as Syntax, Parser};

use super::evaluate::{BINARY, Formula, Primitive, UNARY};
use crate::lang::{Diagnostic, Node, Place, Result, shorten};

const DEEPEST: usize = 200;

/// A guard, or what an action gives a variable.
#[derive(Clone)]
pub(super) struct Script {
    pub(super) formula: Formula,
    pub(super) place: Place,
}

/// Gives a variable's number from its name.
pub(super) type Numbering<'n> = &'n mut dyn FnMut(&str) -> usize;

struct ScriptParser<'p> {
    text: &'p str,
    place: &'p Place,
    number: Numbering<'p>,
}

/// `None` for a guard that is blank.
pub(super) fn guard(node: &Node, number: Numbering) -> Result<Option<Script>> {
    let mut guard = None;
    each_statement(node, number, |parser, statement| {
        let formula = parser.formula(statement, 0)?;
        match guard.replace(Script { formula, place: node.place.clone() }) {
            Some(_) => Err(parser.beyond(";").context("within a guard")),
            None => Ok(()),
        }
    })?;
    Ok(guard)
}

/// Each variable that an action sets, with its new value.
pub(super) fn assignments(node: &Node, number: Numbering) -> Result<Vec<(usize, Script)>> {
    let mut assignments = Vec::new();
    each_statement(node, number, |parser, statement| {
        let (variable, formula) = parser.assignment(statement)?;
        assignments.push((variable, Script { formula, place: node.place.clone() }));
        Ok(())
    })?;
    Ok(assignments)
}

fn parts(syntax: Syntax) -> Vec<Syntax> {
    syntax.named_children(&mut syntax.walk()).filter(|part| !part.is_extra()).collect()
}

fn each_statement(
    node: &Node,
    number: Numbering,
    mut visit: impl FnMut(&mut ScriptParser, Syntax) -> Result<()>,
) -> Result<()> {
    let (text, mut grammar) = (node.text()?, Parser::new());
    grammar.set_language(&tree_sitter_javascript::LANGUAGE.into()).expect("the grammar is built in");
    let Some(tree) = grammar.parse(&*text, None).filter(|tree| !tree.root_node().has_error()) else {
        return Err(node.place.error(format!("`{}` is not valid JavaScript", shorten(&text, 60))));
    };
    let mut parser = ScriptParser { text: &text, place: &node.place, number };
    let mut waiting = vec![tree.root_node()];
    while let Some(syntax) = waiting.pop() {
        match syntax.kind() {
            "program"
            | "empty_statement"
            | "expression_statement"
            | "sequence_expression"
            | "variable_declaration"
            | "lexical_declaration" => waiting.extend(parts(syntax).into_iter().rev()),
            _ => visit(&mut parser, syntax)?,
        }
    }
    Ok(())
}

impl<'p> ScriptParser<'p> {
    fn spelt(&self, syntax: Syntax) -> &'p str {
        &self.text[syntax.byte_range()]
    }

    fn operator(&self, syntax: Syntax) -> &'p str {
        syntax.child_by_field_name("operator").map_or("", |operator| self.spelt(operator))
    }

    fn beyond(&self, what: &str) -> Diagnostic {
        let help =
            "use variables, numbers, strings, true, false, + - * / % **, comparisons, ! && || ?:, and assignments";
        self.place.error(format!("`{}` is beyond the JavaScript that mqrig reads", shorten(what, 60))).help(help)
    }

    fn variable(&mut self, syntax: Syntax) -> Result<usize> {
        let name = self.spelt(syntax);
        match (syntax.kind(), &parts(syntax)[..]) {
            ("identifier", _) => Ok((self.number)(name)),
            ("member_expression", [owner, name]) if self.spelt(*owner) == "global" => {
                let name = format!("global_{}", self.spelt(*name));
                Ok((self.number)(&name))
            }
            _ => Err(self.beyond(name)),
        }
    }

    fn assignment(&mut self, syntax: Syntax) -> Result<(usize, Formula)> {
        let (operator, target, value) = match (syntax.kind(), &parts(syntax)[..]) {
            ("variable_declarator", [target]) => {
                return Ok((self.variable(*target)?, Formula::Literal(Primitive::Unset)));
            }
            ("variable_declarator" | "assignment_expression", [target, value]) => {
                return Ok((self.variable(*target)?, self.formula(*value, 0)?));
            }
            ("augmented_assignment_expression", [target, value]) => {
                (self.operator(syntax).trim_end_matches('='), *target, self.formula(*value, 0)?)
            }
            // Taking away, unlike adding, makes a number of a string.
            ("update_expression", [target]) => {
                let step = if self.operator(syntax) == "++" { -1.0 } else { 1.0 };
                ("-", *target, Formula::Literal(Primitive::Number(step)))
            }
            _ => return Err(self.formula(syntax, 0).err().unwrap_or_else(|| self.beyond(self.spelt(syntax)))),
        };
        let variable = self.variable(target)?;
        let operator = self.among(&BINARY, operator)?;
        Ok((variable, Formula::Binary(operator, Box::new([Formula::Variable(variable), value]))))
    }

    fn among(&self, known: &[&'static str], operator: &str) -> Result<&'static str> {
        known.iter().copied().find(|known| *known == operator).ok_or_else(|| self.beyond(operator))
    }

    fn formula(&mut self, syntax: Syntax, depth: usize) -> Result<Formula> {
        if depth > DEEPEST {
            return Err(self.place.error(format!("this is nested more than {DEEPEST} deep")));
        }
        let (text, operator) = (self.spelt(syntax), self.operator(syntax));
        let mut inner = |part: &Syntax| self.formula(*part, depth + 1);
        Ok(match (syntax.kind(), &parts(syntax)[..]) {
            ("true" | "false", _) => Formula::Literal(Primitive::Boolean(text == "true")),
            ("null" | "undefined", _) => Formula::Literal(Primitive::Unset),
            ("number", _) => Formula::Literal(Primitive::Number(text.parse().map_err(|_| self.beyond(text))?)),
            ("string", _) => {
                let content = text[1..text.len() - 1].replace("\\\"", "\"").replace("\\'", "'").replace('"', "\\\"");
                let content = serde_json::from_str(&format!("\"{content}\"")).map_err(|_| self.beyond(text))?;
                Formula::Literal(Primitive::Text(content))
            }
            ("identifier" | "member_expression", _) => Formula::Variable(self.variable(syntax)?),
            ("parenthesized_expression", [only]) => inner(only)?,
            ("unary_expression", [only]) => {
                let operand = Box::new(inner(only)?);
                Formula::Unary(self.among(&UNARY, operator)?, operand)
            }
            ("binary_expression", [left, right]) => {
                let operands = Box::new([inner(left)?, inner(right)?]);
                Formula::Binary(self.among(&BINARY, operator)?, operands)
            }
            ("ternary_expression", [test, yes, no]) => {
                Formula::Choice(Box::new([inner(test)?, inner(yes)?, inner(no)?]))
            }
            ("call_expression", [function, ..]) => return Err(self.beyond(&format!("{}(...)", self.spelt(*function)))),
            _ => return Err(self.beyond(text)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those that Node.js gives.
    #[test]
    fn actions_compute_as_javascript_does() {
        for (action, value) in [
            ("x = -1 % 3", "-1"),
            ("x = 5.5 % -2", "1.5"),
            ("x = 7; x /= 2", "3.5"),
            ("var x = 7, y; x %= 4; x **= 2", "9"),
            ("x = 1\nx++ // one more", "2"),
            ("x = '1'; x++", "2"),
            ("x = '1' + 2 + true", "\"12true\""),
            ("x = '10' < '9' && '10' > 9", "true"),
            ("x = !0 == 2", "false"),
            ("x = 1 == '1' && 1 !== '1' && true == 1 && null != 0", "true"),
            ("x = 0 || '' || 'it\\'s'", "\"it's\""),
            ("x = 2 > 1 ? -0 : 1", "0"),
            ("x = 0.1 + 0.2 == 0.3", "false"),
            ("x = 1 / 0", "Infinity"),
        ] {
            let node = Node::parse("model", serde_json::json!(action).to_string()).unwrap();
            let mut values = vec![Primitive::Unset; 2];
            for (variable, script) in assignments(&node, &mut |name| usize::from(name != "x")).unwrap() {
                values[variable] = script.formula.value(&values).unwrap();
            }
            assert_eq!(values[0].to_string(), value, "{action}");
        }
    }
}
